/*
 * Answers a request for a stream's picture: its newest frame or a chosen B-scan, with the
 * detections that another pipeline made of the same frame. Nothing where there is nothing new.
 */
#include "client/cli/members.h"
#include "client/tools/view/meaning.h"
#include "client/tools/view/picture.h"
#include "client/tools/view/shade.h"
#include "client/tools/view/shelf.h"
#include "common/base/clock.h"
#include "common/contract/list.h"

#include <errno.h>

#define MARKS_WAIT_NS (100 * NS_PER_MS)
#define MOST_MARKS 1024

/* The request's `bscan` is the place of a frame of the input in its volume. */
static int take_bscan(const struct request *request, struct tap *tap, struct error *error)
{
    struct followers *followers = &request->viewer->followers;
    uint64_t deadline = clock_now_ns() + request_wait_ms(request) * NS_PER_MS;
    struct shelf *shelf;
    int result = shelf_borrow(followers, tap->latest.stream, &shelf, error);

    if (result < 0)
        return result;
    result = -ETIMEDOUT;
    do {
        const struct shelf_row *row =
            shelf_want(shelf, request_count(request, "bscan", 0, UINT32_MAX));

        if (row->stamp && row->stamp != tap->stamp) {
            result =
                latest_frame_adopt(&tap->latest, &row->frame, shelf->follower.description, error);
            tap->stamp = row->stamp;
        }
    } while (result == -ETIMEDOUT && follower_await(&shelf->follower, deadline));
    shelf_return(followers, shelf);
    return result;
}

static int take_newest(const struct request *request, struct tap *tap, struct error *error)
{
    int result = latest_frame_take(&tap->latest, (int)request_wait_ms(request), error);

    if (result == 0)
        tap->stamp = 0;
    return result;
}

/* Each producer counts from 0, so the sequence number alone does not tell. */
static bool share_a_source(const struct sigpipe_frame *a, const struct sigpipe_frame *b)
{
    return a->sequence == b->sequence && a->timestamp_ns == b->timestamp_ns;
}

static bool has_marks(const struct tap *tap, const char *stream)
{
    return tap->marks.taken && strcmp(tap->marks.stream, stream) == 0 &&
           share_a_source(&tap->marks.frame, &tap->latest.frame);
}

/* Another job makes the list, which may end a little later than that of the frame. */
static void take_marks(struct shelf *shelf, struct tap *tap, uint64_t deadline)
{
    const struct sigpipe_frame *frame = &tap->latest.frame;
    struct error ignored;

    do {
        const struct shelf_row *row = shelf_want(shelf, frame->sequence);
        const struct shelf_row *newest = &shelf->rows[shelf->newest];

        if (shelf->follower.values.is_list && row->stamp && share_a_source(&row->frame, frame)) {
            if (latest_frame_adopt(&tap->marks, &row->frame, shelf->follower.description,
                                   &ignored) == 0)
                memcpy(tap->marks.stream, shelf->follower.stream, NAME_BYTES);
            return;
        }
        if (newest->stamp && newest->frame.timestamp_ns > frame->timestamp_ns)
            return;
    } while (follower_await(&shelf->follower, deadline));
}

/* The shelf is opened before any frame comes, so that the first has its list too. */
static void seek_marks(const struct request *request, struct tap *tap, bool is_new)
{
    const char *stream = request_text(request, "marks");
    struct shelf *shelf;

    if (!*stream ||
        shelf_borrow(&request->viewer->followers, stream, &shelf, &(struct error){""}) < 0)
        return;
    if (tap->latest.taken && !has_marks(tap, stream))
        take_marks(shelf, tap, clock_now_ns() + (is_new ? MARKS_WAIT_NS : 0));
    shelf_return(&request->viewer->followers, shelf);
}

static json_t *marks_json(const struct request *request, const struct latest_frame *marks)
{
    const struct detection *list = marks->frame.data;
    bool to_db = meaning_is_linear(&marks->values, 0) && request_flag(request, "db");
    json_t *rows = json_array();

    for (const struct detection *at = list; at < list + min_u64(marks->frame.lines, MOST_MARKS);
         at++) {
        float levels[] = {at->level, at->threshold};

        if (to_db)
            shade_decibels(marks->values.scale, levels, COUNT_OF(levels));
        json_array_append_new(rows, json_pack("[fffoo]", at->line, at->channel, at->bin,
                                              real_or_null(levels[0]), real_or_null(levels[1])));
    }
    return json_pack("{ss so sb sO sI so}", "stream", marks->stream, "quantity",
                     meaning_quantity(marks->description, &marks->values, to_db), "cfar",
                     marks->values.settings.pipeline.detect.method.kind == DETECT_CFAR, "channels",
                     json_object_get(json_object_get(marks->description, "detections"), "channels"),
                     "found", (json_int_t)marks->frame.lines + marks->frame.omitted, "rows", rows);
}

static int draw(const struct request *request, const struct tap *tap, FILE *body,
                struct error *error)
{
    struct sheet sheet = sheet_of_frame(&tap->latest);
    json_t *more = json_object();

    if (sheet.kind == SHEET_LIST)
        json_object_set_new(more, "marks", marks_json(request, &tap->latest));
    else if (has_marks(tap, request_text(request, "marks")))
        json_object_set_new(more, "marks", marks_json(request, &tap->marks));
    return picture_write(request, &sheet, more, body, error);
}

int answer_picture(const struct request *request, FILE *body, struct error *error)
{
    struct tap *tap;
    int result = request_borrow_tap(request, &tap, error);

    if (result < 0)
        return result;
    bool takes = !request_flag(request, "paused") || !tap->latest.taken;

    seek_marks(request, tap, false);
    if (takes)
        result = (*request_text(request, "bscan") ? take_bscan : take_newest)(request, tap, error);
    if (takes && result == 0)
        seek_marks(request, tap, true);
    if (result == 0 ||
        (result == -ETIMEDOUT && tap->latest.taken && request_flag(request, "again")))
        result = draw(request, tap, body, error);
    taps_return(&request->viewer->taps, tap);
    return result == -ETIMEDOUT ? 0 : result;
}
