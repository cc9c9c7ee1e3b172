/* Keeps a pipeline's frames by their sequence numbers. */
#include "client/tools/view/shelf.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define LIST_ROWS 256
#define MOST_ROWS 16384
#define UNWANTED_NS (2 * NS_PER_S)

static void empty_row(struct shelf_row *row)
{
    free(row->copy);
    *row = (struct shelf_row){.wanted_ns = row->wanted_ns};
}

static void empty_rows(struct shelf *shelf)
{
    for (uint32_t i = 0; i < shelf->row_count; i++)
        empty_row(&shelf->rows[i]);
}

static uint32_t row_of(const struct shelf *shelf, uint64_t sequence)
{
    return (uint32_t)(sequence % shelf->cycle / shelf->group);
}

const struct shelf_row *shelf_want(struct shelf *shelf, uint64_t sequence)
{
    struct shelf_row *wanted = &shelf->rows[row_of(shelf, sequence)];

    wanted->wanted_ns = clock_now_ns();
    for (uint32_t i = 0; !shelf->keeps_all && i < shelf->row_count; i++) {
        if (wanted->wanted_ns - shelf->rows[i].wanted_ns > UNWANTED_NS) {
            shelf->rows[i].wanted_ns = 0;
            empty_row(&shelf->rows[i]);
        }
    }
    return wanted;
}

/* A lost frame leaves its row empty, and not with the B-scan of the volume before. */
static void keep(struct follower *follower, const struct sigpipe_frame *frame, bool is_first)
{
    struct shelf *shelf = (struct shelf *)follower;
    uint32_t count = shelf->row_count;
    uint32_t index = row_of(shelf, frame->sequence);
    struct shelf_row *row = &shelf->rows[index];

    if (is_first)
        empty_rows(shelf);
    for (uint64_t back = min_u64(frame->missed / shelf->group, count - 1); back > 0; back--)
        shelf->rows[(index + count - back) % count].stamp = 0;
    shelf->newest = index;
    if (!shelf->keeps_all && !row->wanted_ns)
        return;
    if (!row->copy || row->capacity < frame->bytes) {
        empty_row(row);
        row->copy = malloc(max_u64(frame->bytes, 1));
        row->capacity = frame->bytes;
    }
    if (!row->copy)
        return;
    row->frame = *frame;
    row->frame.info = &follower->shape;
    row->frame.data = memcpy(row->copy, frame->data, frame->bytes);
    row->stamp = follower->stamp;
}

static uint64_t volume_of(const json_t *description)
{
    return member_count(json_object_get(json_object_get(description, "input"), "settings"),
                        "volume");
}

/* Whether frames of both can lie side by side, as they can while a slider moves. */
static bool are_alike(const json_t *a, const json_t *b)
{
    static const char *const members[] = {"format",   "samples", "lines", "channels",
                                          "quantity", "group",   "axis",  NULL};
    static const char *const keys[] = {"range", "combine", NULL};

    return a && members_agree(a, b, members) && volume_of(a) == volume_of(b) &&
           members_agree(json_object_get(a, "settings"), json_object_get(b, "settings"), keys);
}

static void release(struct follower *follower)
{
    struct shelf *shelf = (struct shelf *)follower;

    empty_rows(shelf);
    free(shelf->rows);
}

static int make_rows(struct shelf *shelf, const json_t *description, struct error *error)
{
    uint64_t group = max_u64(member_count(description, "group"), 1);
    uint64_t cycle = description_is_list(description) ? LIST_ROWS * group : volume_of(description);
    uint64_t count = divide_up(cycle, group);

    if (!count)
        return error_set(error, -EINVAL, "%s is no pipeline of an input with a volume",
                         shelf->follower.stream);
    if (count > MOST_ROWS)
        return error_set(error, -EINVAL, "the view shows volumes of up to %u B-scans", MOST_ROWS);
    struct shelf_row *rows = calloc(count, sizeof *rows);

    if (!rows)
        return error_set(error, -ENOMEM, "out of memory");
    release(&shelf->follower);
    shelf->rows = rows;
    shelf->row_count = (uint32_t)count;
    shelf->newest = 0;
    shelf->cycle = cycle;
    shelf->group = group;
    shelf->keeps_all =
        description_is_list(description) ||
        count * member_count(description, "frame_bytes") <= shelf->follower.volume_bytes;
    return 0;
}

static int learn(struct follower *follower, const json_t *description, const struct values *values,
                 struct error *error)
{
    (void)values;
    if (are_alike(follower->description, description))
        return 0;
    return make_rows((struct shelf *)follower, description, error);
}

int shelf_borrow(struct followers *followers, const char *stream, struct shelf **shelf,
                 struct error *error)
{
    static const struct follower_kind kind = {sizeof(struct shelf), learn, keep, NULL, release};
    struct follower *follower = NULL;
    int result = followers_borrow(followers, &kind, stream, &follower, error);

    *shelf = (struct shelf *)follower;
    return result;
}
