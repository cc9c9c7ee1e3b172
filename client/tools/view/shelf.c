/* Keeps a pipeline's frames by their sequence numbers. */
#include "client/tools/view/shelf.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define LIST_ROWS 256
#define MOST_ROWS 16384
#define LOOK_UP_MS 100 /* how often the thread looks whether to end */
#define UNWANTED_NS (2 * NS_PER_S)

/* ---- Rows ---- */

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
static void store(struct shelf *shelf, const struct sigpipe_frame *frame)
{
    uint32_t count = shelf->row_count;
    uint32_t index = row_of(shelf, frame->sequence);
    struct shelf_row *row = &shelf->rows[index];

    for (uint64_t back = min_u64(frame->missed / shelf->group, count - 1); back > 0; back--)
        shelf->rows[(index + count - back) % count].stamp = 0;
    shelf->shape = *frame->info;
    shelf->newest = index;
    shelf->stamp++;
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
    row->frame.info = &shelf->shape;
    row->frame.data = memcpy(row->copy, frame->data, frame->bytes);
    row->stamp = shelf->stamp;
}

/* ---- Descriptions ---- */

static uint64_t volume_of(const json_t *description)
{
    return member_count(json_object_get(json_object_get(description, "input"), "settings"),
                        "volume");
}

static bool agree_on(const json_t *a, const json_t *b, const char *member)
{
    return json_equal(json_object_get(a, member), json_object_get(b, member));
}

/* Whether frames of both can lie side by side, as they can while a slider moves. */
static bool are_alike(const json_t *a, const json_t *b)
{
    static const char *const members[] = {"format",   "samples", "lines", "channels",
                                          "quantity", "group",   "axis"};

    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (!agree_on(a, b, members[i]))
            return false;
    return volume_of(a) == volume_of(b) &&
           agree_on(json_object_get(a, "settings"), json_object_get(b, "settings"), "range");
}

static int make_rows(struct shelf *shelf, const json_t *description, struct error *error)
{
    uint64_t group = max_u64(member_count(description, "group"), 1);
    uint64_t cycle = description_is_list(description) ? LIST_ROWS * group : volume_of(description);
    uint64_t count = divide_up(cycle, group);

    if (!count)
        return error_set(error, -EINVAL, "%s is no pipeline of an input with a volume",
                         shelf->stream);
    if (count > MOST_ROWS)
        return error_set(error, -EINVAL, "the view shows volumes of up to %u B-scans", MOST_ROWS);
    struct shelf_row *rows = calloc(count, sizeof *rows);

    if (!rows)
        return error_set(error, -ENOMEM, "out of memory");
    empty_rows(shelf);
    free(shelf->rows);
    shelf->rows = rows;
    shelf->row_count = (uint32_t)count;
    shelf->newest = 0;
    shelf->cycle = cycle;
    shelf->group = group;
    shelf->keeps_all = description_is_list(description) ||
                       count * member_count(description, "frame_bytes") <= shelf->most_bytes;
    return 0;
}

/* Takes over `description`. */
static int learn(struct shelf *shelf, json_t *description, struct error *error)
{
    struct values values = {0};
    int result = values_init(&values, description, error);

    pthread_mutex_lock(&shelf->lock);
    if (result == 0 && !are_alike(shelf->description, description))
        result = make_rows(shelf, description, error);
    if (result == 0) {
        values_free(&shelf->values);
        json_decref(shelf->description);
        shelf->values = values;
        shelf->description = description;
        shelf->result = 0;
    } else {
        values_free(&values);
        json_decref(description);
    }
    pthread_cond_broadcast(&shelf->changed);
    pthread_mutex_unlock(&shelf->lock);
    return result;
}

/* ---- The thread ---- */

struct follower {
    struct shelf *shelf;
    struct sigpipe_consumer *consumer;
    uint32_t session; /* of the frames on the shelf */
};

static int attach(struct follower *follower, struct error *error)
{
    struct shelf *shelf = follower->shelf;
    const struct sigpipe_consumer_options options = {
        .mode = SIGPIPE_YIELDING,
        .connection = {shelf->runtime_dir, "view", SIGPIPE_NO_RECONNECT},
    };
    struct sigpipe_error refusal;
    json_t *description = NULL;
    int result = sigpipe_consumer_open(&follower->consumer, shelf->stream, &options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    result = control_describe(shelf->runtime_dir, shelf->stream, &description, error);
    return result < 0 ? result : learn(shelf, description, error);
}

static int keep(struct follower *follower, const struct sigpipe_frame *frame, struct error *error)
{
    struct shelf *shelf = follower->shelf;
    const json_t *known = shelf->description;
    uint32_t session;
    int result = 0;

    if (frame->resumed || frame->generation != member_count(known, "generation"))
        result = learn(shelf, description_of_frame(shelf->runtime_dir, known, frame), error);
    if (result < 0)
        return result;
    sigpipe_consumer_position(follower->consumer, &session);
    pthread_mutex_lock(&shelf->lock);
    if (session != follower->session)
        empty_rows(shelf);
    follower->session = session;
    store(shelf, frame);
    pthread_cond_broadcast(&shelf->changed);
    pthread_mutex_unlock(&shelf->lock);
    return 0;
}

static int take_next(struct follower *follower, struct error *error)
{
    struct sigpipe_frame frame;
    int result = sigpipe_consumer_next(follower->consumer, &frame, LOOK_UP_MS);

    if (result > 0 || stop_is_wait(result))
        return 0;
    if (result < 0)
        return error_set(error, result, "%s", sigpipe_consumer_error(follower->consumer));
    result = keep(follower, &frame, error);
    sigpipe_consumer_release(follower->consumer, &frame);
    return result;
}

static void *follow(void *argument)
{
    struct shelf *shelf = argument;
    struct follower follower = {.shelf = shelf};
    struct error error;

    for (bool closing = false; !closing;) {
        int result = follower.consumer ? take_next(&follower, &error) : attach(&follower, &error);

        if (result < 0) {
            sigpipe_consumer_close(follower.consumer);
            follower.consumer = NULL;
        }
        pthread_mutex_lock(&shelf->lock);
        if (result < 0) {
            shelf->result = result == -EINVAL ? result : -EIO;
            shelf->why = error;
            pthread_cond_broadcast(&shelf->changed);
        }
        while (result < 0 && shelf->result != -EAGAIN && !shelf->closing)
            shelf_await(shelf, clock_now_ns() + LOOK_UP_MS * NS_PER_MS);
        closing = shelf->closing;
        pthread_mutex_unlock(&shelf->lock);
    }
    sigpipe_consumer_close(follower.consumer);
    return NULL;
}

bool shelf_await(struct shelf *shelf, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};

    return pthread_cond_timedwait(&shelf->changed, &shelf->lock, &deadline) == 0;
}

static void release(struct shelf *shelf)
{
    empty_rows(shelf);
    free(shelf->rows);
    values_free(&shelf->values);
    json_decref(shelf->description);
    pthread_cond_destroy(&shelf->changed);
    free(shelf);
}

int shelf_open(const char *runtime_dir, const char *stream, uint64_t most_bytes,
               struct shelf **shelf, struct error *error)
{
    struct shelf *made = malloc(sizeof *made);
    pthread_condattr_t monotonic;

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    *made = (struct shelf){
        .runtime_dir = runtime_dir,
        .most_bytes = most_bytes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .result = -EAGAIN,
        .why = {"the daemon does not answer"},
        .stamp = clock_now_ns(),
    };
    snprintf(made->stream, sizeof made->stream, "%s", stream);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&made->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    int result = stop_start_thread(&made->thread, follow, made, error);

    if (result < 0)
        release(made);
    else
        *shelf = made;
    return result;
}

void shelf_close(struct shelf *shelf)
{
    pthread_mutex_lock(&shelf->lock);
    shelf->closing = true;
    pthread_mutex_unlock(&shelf->lock);
    pthread_join(shelf->thread, NULL);
    release(shelf);
}
