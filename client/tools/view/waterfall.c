/*
 * Answers a request for a waterfall: one channel's last `seconds`, the newest row first. Nothing
 * where there is nothing new.
 */
#include "client/cli/stop.h"
#include "client/tools/view/history.h"
#include "client/tools/view/picture.h"
#include "common/base/clock.h"

#include <errno.h>

#define USUAL_SECONDS 10
#define POLL_NS (10 * NS_PER_MS)
#define LONGEST_STAY_S 3600 /* that a waterfall goes on without its page, as for a frozen tab */
#define GROWING_ROW_NS (500 * NS_PER_MS) /* how often a slow row is shown before it is whole */

/* The fastest that holds the seconds asked for. */
static uint32_t speed_of(const struct request *request)
{
    uint32_t seconds = request_count(request, "seconds", USUAL_SECONDS, UINT32_MAX);
    uint32_t speed = 0;

    while (speed < HISTORY_SPEEDS - 1 && history_seconds[speed] < seconds)
        speed++;
    return speed;
}

static bool is_due(const struct request *request, const struct rows *rows, const struct tap *tap)
{
    const struct rows *copy = &tap->waterfall;

    if (rows->id != copy->id || rows->row_ns != copy->row_ns)
        return true;
    if (request_flag(request, "paused") || rows->stamp == copy->stamp)
        return false;
    return rows->newest != copy->newest || clock_now_ns() - tap->copied_ns > GROWING_ROW_NS;
}

static int copy_rows(const struct request *request, struct history *history, struct tap *tap,
                     struct error *error)
{
    uint64_t deadline = clock_now_ns() + request_wait_ms(request) * NS_PER_MS;

    for (;;) {
        uint32_t channel = request_count(request, "channel", 0, history->channels - 1);
        const struct rows *rows = history_want(history, channel, speed_of(request));
        uint64_t now = clock_now_ns();

        if (history->frame.info && is_due(request, rows, tap)) {
            int result = latest_frame_adopt(&tap->latest, &history->frame,
                                            history->follower.description, error);

            if (result == 0)
                rows_copy(rows, &tap->waterfall);
            tap->copied_ns = now;
            return result;
        }
        if (now >= deadline)
            return -ETIMEDOUT;
        /* To wake with each of a fast stream's frames would cost more than they do. */
        pthread_mutex_unlock(&history->follower.lock);
        stop_sleep_until(min_u64(now + POLL_NS, deadline));
        pthread_mutex_lock(&history->follower.lock);
    }
}

static int take(const struct request *request, struct tap *tap, struct error *error)
{
    struct followers *followers = &request->viewer->followers;
    uint64_t stay_s = min_u64(history_seconds[speed_of(request)], LONGEST_STAY_S);
    struct history *history;
    int result = history_borrow(followers, request_text(request, "stream"), &history, error);

    if (result < 0)
        return result;
    result = tap ? copy_rows(request, history, tap, error) : 0;
    followers_return(followers, &history->follower, stay_s * NS_PER_S);
    return result;
}

/* A digit for each line: 1 if lines came in its time, plus 2 if frames were lost. */
static json_t *states_json(const struct sheet *sheet)
{
    char states[WATERFALL_ROWS + 1] = "";

    for (uint32_t line = 0; line < sheet->lines; line++) {
        int state = 0;

        for (uint32_t i = 0; i < sheet->rows_each; i++) {
            const struct row *row = sheet_waterfall_row(sheet, line, i);

            state |= row ? row->has_lines | row->has_loss << 1 : 0;
        }
        states[line] = (char)('0' + state);
    }
    return json_string(states);
}

static int draw(const struct request *request, const struct tap *tap, FILE *body,
                struct error *error)
{
    const struct rows *rows = &tap->waterfall;
    struct sheet sheet = sheet_of_waterfall(&tap->latest, rows,
                                            request_count(request, "line_pixels", 1, MOST_PIXELS));
    json_t *speeds = json_array();

    for (size_t speed = 0; speed < HISTORY_SPEEDS; speed++)
        json_array_append_new(speeds, json_integer(history_seconds[speed]));
    return picture_write(request, &sheet,
                         json_pack("{sb sb sf sI so so}", "list", false, "doppler", false,
                                   "line_seconds",
                                   (double)(rows->row_ns * sheet.rows_each) / NS_PER_S, "newest",
                                   (json_int_t)(rows->newest / sheet.rows_each), "states",
                                   states_json(&sheet), "speeds", speeds),
                         body, error);
}

int answer_waterfall(const struct request *request, FILE *body, struct error *error)
{
    struct tap *tap;
    int result = request_borrow_tap(request, &tap, error);

    if (result < 0)
        return result;
    result = take(request, tap, error);
    /* A paused page can still zoom into what it has, even with the daemon gone. */
    if (result < 0 && tap->waterfall.id && request_flag(request, "again") &&
        (result == -ETIMEDOUT || request_flag(request, "paused")))
        result = 0;
    if (result == 0)
        result = draw(request, tap, body, error);
    taps_return(&request->viewer->taps, tap);
    return result == -ETIMEDOUT ? 0 : result;
}

int answer_keep(const struct request *request, FILE *body, struct error *error)
{
    (void)body;
    return take(request, NULL, error);
}
