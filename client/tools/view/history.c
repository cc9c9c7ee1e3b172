/* Keeps the waterfalls of a stream at all speeds. */
#include "client/tools/view/history.h"

#include "client/files/description.h"
#include "client/tools/view/meaning.h"
#include "client/tools/view/sheet.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define MOST_COLUMNS 65537
#define ALL_CHANNELS_BYTES (256 * MIB)
#define FEWEST_CHANNELS 2 /* kept in any case, or two pages would keep ending each other's */
#define OLDEST_FRAME_NS (60 * NS_PER_S) /* one that seems older is stamped by another clock */
#define SHORTEST_PAUSE_NS NS_PER_S

const uint32_t history_seconds[HISTORY_SPEEDS] = {2, 10, 30, 120, 600, 3600, 4 * 3600, 24 * 3600};

static uint64_t row_ns_of(uint32_t speed)
{
    return history_seconds[speed] * NS_PER_S / WATERFALL_ROWS;
}

static void empty_waterfall(struct waterfall *waterfall)
{
    for (size_t speed = 0; speed < HISTORY_SPEEDS; speed++)
        rows_free(&waterfall->speeds[speed]);
}

static void begin_waterfall(const struct history *history, struct waterfall *waterfall,
                            uint32_t channel, const struct values *values)
{
    struct extreme extreme = meaning_extreme(values, channel);

    empty_waterfall(waterfall);
    waterfall->channel = channel;
    extreme_clear(extreme, waterfall->pending, history->columns.count);
    for (uint32_t speed = 0; speed < HISTORY_SPEEDS; speed++)
        waterfall->speeds[speed] =
            (struct rows){row_ns_of(speed), history->columns.count, history->columns.each, extreme,
                          .id = clock_now_ns()};
}

static void release(struct follower *follower)
{
    struct history *history = (struct history *)follower;

    for (uint32_t i = 0; i < history->waterfall_count; i++)
        empty_waterfall(&history->waterfalls[i]);
    free(history->waterfalls);
    free(history->line);
}

/* Whether the lines of both can lie in one picture, as they can while a slider moves. */
static bool are_alike(const json_t *a, const json_t *b)
{
    static const char *const members[] = {"samples", "channels",   "quantity",
                                          "axis",    "detections", NULL};

    return a && members_agree(a, b, members) && meaning_is_the_same(a, b);
}

static int learn(struct follower *follower, const json_t *description, const struct values *values,
                 struct error *error)
{
    struct history *history = (struct history *)follower;

    if (are_alike(follower->description, description))
        return 0;
    const struct latest_frame shape = {.description = (json_t *)description, .values = *values};
    struct sheet sheet = sheet_of_frame(&shape);
    struct cells columns = cells_cut(0, sheet.bins, sheet.bins, MOST_COLUMNS);
    uint64_t bytes =
        sizeof(struct waterfall) + sizeof(float) * HISTORY_SPEEDS * WATERFALL_ROWS * columns.count;
    size_t count = min_u64(max_u64(ALL_CHANNELS_BYTES / bytes, FEWEST_CHANNELS), sheet.channels);
    struct waterfall *waterfalls = calloc(count, sizeof *waterfalls);
    float *lines = malloc((sheet.bins + (count + 1) * columns.count) * sizeof *lines);

    if (!waterfalls || !lines) {
        free(waterfalls);
        free(lines);
        return error_set(error, -ENOMEM, "out of memory");
    }
    release(follower);
    history->frame.info = NULL;
    history->channels = sheet.channels;
    history->columns = columns;
    history->line = lines;
    history->pooled = lines + sheet.bins;
    history->waterfall_count = (uint32_t)count;
    history->waterfalls = waterfalls;
    history->has_pending = false;
    history->until_ns = history->until_ns ? history->until_ns : clock_now_ns();
    for (uint32_t i = 0; i < count; i++) {
        waterfalls[i].pending = history->pooled + (size_t)(i + 1) * columns.count;
        begin_waterfall(history, &waterfalls[i], i, values);
    }
    return 0;
}

static void flush(struct history *history)
{
    for (uint32_t i = 0; history->has_pending && i < history->waterfall_count; i++) {
        struct waterfall *waterfall = &history->waterfalls[i];

        for (size_t speed = 0; speed < HISTORY_SPEEDS; speed++)
            rows_add(&waterfall->speeds[speed], history->pending, waterfall->pending);
        extreme_clear(waterfall->speeds->extreme, waterfall->pending, history->columns.count);
    }
    history->has_pending = false;
}

/* Lines of one of the fastest rows are joined first, so that a line costs one pass and not eight.
 */
static void add_line(struct history *history, const struct sheet *sheet, uint32_t line,
                     struct interval interval)
{
    const struct cells *columns = &history->columns;
    uint64_t row_ns = row_ns_of(0);

    if (interval.from_ns / row_ns != history->pending.from_ns / row_ns)
        flush(history);
    if (!history->has_pending)
        history->pending.from_ns = interval.from_ns;
    history->pending.to_ns = interval.to_ns;
    history->has_pending = true;
    for (uint32_t i = 0; i < history->waterfall_count; i++) {
        struct waterfall *waterfall = &history->waterfalls[i];
        struct extreme extreme = waterfall->speeds->extreme;

        for (uint32_t part = 0; part < values_parts(&sheet->latest->values); part++) {
            sheet_read(sheet, (struct stretch){line, waterfall->channel, part, 0, sheet->bins},
                       history->line);
            if (columns->each > 1)
                extreme_pool(extreme, history->line, 1, columns, history->pooled);
            extreme_join(extreme, waterfall->pending,
                         columns->each > 1 ? history->pooled : history->line, columns->count);
        }
    }
}

static void mark_loss(struct history *history, uint64_t until_ns)
{
    flush(history);
    for (uint32_t i = 0; i < history->waterfall_count; i++)
        for (size_t speed = 0; speed < HISTORY_SPEEDS; speed++)
            rows_add(&history->waterfalls[i].speeds[speed],
                     (struct interval){history->until_ns, until_ns}, NULL);
    history->until_ns = until_ns;
}

static void lose(struct follower *follower)
{
    mark_loss((struct history *)follower, clock_now_ns());
}

/* By its stamp, which holds even where the view is behind, and else by its arrival. */
static uint64_t time_of(const struct history *history, const struct sigpipe_frame *frame)
{
    uint64_t age = clock_read_ns(CLOCK_REALTIME) - frame->timestamp_ns;
    uint64_t now = clock_now_ns();

    return max_u64(age < min_u64(OLDEST_FRAME_NS, now) ? now - age : now, history->until_ns);
}

/*
 * A frame's lines fill the time since the last, so a file that is fed at another rate shows no
 * stripes. They do not fill a pause, or the share of the frames that were lost.
 */
static struct interval interval_of(struct history *history, const struct sigpipe_frame *frame,
                                   bool is_first)
{
    const json_t *description = history->follower.description;
    uint64_t end = time_of(history, frame);
    uint64_t length = end - history->until_ns;

    if (frame->missed)
        length = (uint64_t)((double)length /
                            (1 + (double)frame->missed / description_frames_a_result(description)));
    uint64_t usual = history->interval_ns;

    history->interval_ns = is_first ? 0 : length;
    if (is_first || length > SHORTEST_PAUSE_NS) {
        double stated = description_line_seconds(description) * frame->lines * NS_PER_S;

        usual = (uint64_t)fmin(fmax(is_first ? 0 : (double)usual, stated), (double)length);
        length = length > 2 * usual ? usual : length;
    }
    return (struct interval){end - length, end};
}

static void keep(struct follower *follower, const struct sigpipe_frame *frame, bool is_first)
{
    struct history *history = (struct history *)follower;
    const struct latest_frame held = {
        .frame = *frame, .description = follower->description, .values = follower->values};
    struct sheet sheet = sheet_of_frame(&held);
    struct interval all = interval_of(history, frame, is_first);
    double line_ns = (double)(all.to_ns - all.from_ns) / fmax(sheet.lines, 1);
    /* A map's lines are Doppler bins, which all belong to the whole of its time. */
    bool is_map = description_is_doppler(follower->description);

    if (frame->missed)
        mark_loss(history, all.from_ns);
    for (uint32_t line = 0; line < sheet.lines; line++) {
        struct interval own = {all.from_ns + (uint64_t)(line_ns * line),
                               all.from_ns + (uint64_t)(line_ns * (line + 1))};

        add_line(history, &sheet, line, is_map ? all : own);
    }
    history->until_ns = all.to_ns;
    history->frame = *frame;
    history->frame.info = &follower->shape;
    history->frame.data = "";
    history->frame.bytes = history->frame.lines = 0;
}

int history_borrow(struct followers *followers, const char *stream, struct history **history,
                   struct error *error)
{
    static const struct follower_kind kind = {sizeof(struct history), learn, keep, lose, release};
    struct follower *follower = NULL;
    int result = followers_borrow(followers, &kind, stream, &follower, error);

    *history = (struct history *)follower;
    return result;
}

const struct rows *history_want(struct history *history, uint32_t channel, uint32_t speed)
{
    struct waterfall *found = history->waterfalls;

    flush(history);
    for (uint32_t i = 1; i < history->waterfall_count && found->channel != channel; i++) {
        struct waterfall *waterfall = &history->waterfalls[i];

        if (waterfall->channel == channel || waterfall->wanted_ns < found->wanted_ns)
            found = waterfall;
    }
    if (found->channel != channel)
        begin_waterfall(history, found, channel, &history->follower.values);
    found->wanted_ns = clock_now_ns();
    return &found->speeds[speed];
}
