/* A doubt names sequence numbers, and comes late. This remembers which frames had those numbers. */
#include "client/flow/doubt_tracker.h"

#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "common/base/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RUNS ((size_t)1 << 16)
#define CHECK_NS (60 * NS_PER_S) /* an engine may have to be replaced first */
#define CHECK_AFTER_STOP_NS (5 * NS_PER_S)

/* Frames of one session whose sequence numbers rise evenly. Most streams need only one. */
struct frame_run {
    uint32_t session;
    struct frame_span frames;
    struct frame_span sequences;
    uint64_t step; /* 0: unknown, so that a doubt takes all of them or none */
};

static int add_span(struct doubt_tracker *doubts, struct frame_span span, struct error *error)
{
    struct frame_span *spans = reallocarray(doubts->spans, doubts->span_count + 1, sizeof *spans);
    size_t from = 0;

    if (!spans)
        return error_set(error, -ENOMEM, "out of memory");
    doubts->spans = spans;
    doubts->news_from = doubts->has_news ? min_u64(doubts->news_from, span.first) : span.first;
    doubts->has_news = true;
    while (from < doubts->span_count && spans[from].last + 1 < span.first)
        from++;
    size_t to = from;

    for (; to < doubts->span_count && spans[to].first <= span.last + 1; to++)
        span = (struct frame_span){min_u64(span.first, spans[to].first),
                                   max_u64(span.last, spans[to].last)};
    memmove(spans + from + 1, spans + to, (doubts->span_count - to) * sizeof *spans);
    spans[from] = span;
    doubts->span_count = doubts->span_count - (to - from) + 1;
    return 0;
}

static int apply(struct doubt_tracker *doubts, const struct sigpipe_doubt *doubt,
                 const struct frame_run *run, struct error *error)
{
    struct frame_span frames = run->frames;
    uint64_t base = run->sequences.first;

    if (run->session != doubt->session || doubt->last < base || doubt->first > run->sequences.last)
        return 0;
    if (run->step && doubt->first > base)
        frames.first += divide_up(doubt->first - base, run->step);
    if (run->step && doubt->last < run->sequences.last)
        frames.last = run->frames.first + (doubt->last - base) / run->step;
    return frames.first <= frames.last ? add_span(doubts, frames, error) : 0;
}

/* The older half becomes one run. Its earlier sessions have ended, and have had their doubts. */
static void compact(struct doubt_tracker *doubts)
{
    struct frame_run *runs = doubts->runs;
    size_t half = MOST_RUNS / 2;
    struct frame_run all = runs[half];

    for (size_t i = half; i-- > 0 && runs[i].session == all.session;) {
        all.frames.first = runs[i].frames.first;
        all.sequences.first = min_u64(all.sequences.first, runs[i].sequences.first);
        all.step = 0;
    }
    runs[half] = all;
    doubts->run_count -= half;
    memmove(runs, runs + half, doubts->run_count * sizeof *runs);
}

static bool extend(struct frame_run *run, const struct frame_run *frame)
{
    uint64_t step = frame->sequences.first - run->sequences.last;

    if (run->session != frame->session || frame->sequences.first <= run->sequences.last ||
        (run->frames.first != run->frames.last && step != run->step))
        return false;
    run->step = step;
    run->frames.last = frame->frames.last;
    run->sequences.last = frame->sequences.last;
    return true;
}

int doubt_tracker_add_frame(struct doubt_tracker *doubts, uint32_t session, uint64_t sequence,
                            struct error *error)
{
    struct frame_run frame = {session, {doubts->noted, doubts->noted}, {sequence, sequence}, 0};
    int result = 0;

    if (!doubts->runs && !(doubts->runs = calloc(MOST_RUNS, sizeof *doubts->runs)))
        return error_set(error, -ENOMEM, "out of memory");
    if (doubts->run_count == MOST_RUNS)
        compact(doubts);
    if (!doubts->run_count || !extend(&doubts->runs[doubts->run_count - 1], &frame))
        doubts->runs[doubts->run_count++] = frame;
    doubts->noted++;
    /* A consumer that lags hears of a doubt before it has taken all the frames that it covers. */
    for (size_t i = doubts->open_count; i-- > 0 && result == 0;) {
        struct sigpipe_doubt *doubt = &doubts->open[i];

        result = apply(doubts, doubt, &frame, error);
        if (doubt->session == session && doubt->last < sequence)
            *doubt = doubts->open[--doubts->open_count];
    }
    return result;
}

int doubt_tracker_add_doubt(struct doubt_tracker *doubts, const struct sigpipe_doubt *doubt,
                            struct error *error)
{
    if (!doubt->session)
        return doubts->noted ? add_span(doubts, (struct frame_span){0, doubts->noted - 1}, error)
                             : 0;
    struct sigpipe_doubt *open = reallocarray(doubts->open, doubts->open_count + 1, sizeof *open);
    int result = 0;

    if (!open)
        return error_set(error, -ENOMEM, "out of memory");
    doubts->open = open;
    open[doubts->open_count++] = *doubt;
    for (size_t i = 0; i < doubts->run_count && result == 0; i++)
        result = apply(doubts, doubt, &doubts->runs[i], error);
    return result;
}

int doubt_tracker_collect(struct doubt_tracker *doubts, struct sigpipe_consumer *consumer,
                          struct error *error)
{
    struct sigpipe_doubt doubt;
    int result = 0;

    while (result == 0 && sigpipe_consumer_doubt(consumer, &doubt) > 0)
        result = doubt_tracker_add_doubt(doubts, &doubt, error);
    return result;
}

int doubt_tracker_settle(struct doubt_tracker *doubts, struct sigpipe_consumer *consumer,
                         struct error *error)
{
    struct patience patience = {.in_all_ns = CHECK_NS, .after_stop_ns = CHECK_AFTER_STOP_NS};
    uint32_t session;
    int checked = 0;

    sigpipe_consumer_position(consumer, &session);
    if (doubts->noted && session) /* an end mark comes after all its doubts */
        do
            checked = sigpipe_consumer_await_check(consumer, STOP_POLL_MS);
        while (stop_is_wait(checked) && stop_has_patience(&patience));
    int result = doubt_tracker_collect(doubts, consumer, error);

    /* Nothing speaks against those frames, any more than where a recording goes on after that. */
    if (checked == -ENOTCONN)
        print_message("%s", sigpipe_consumer_error(consumer));
    if (result < 0 || checked >= 0 || checked == -ENOTCONN)
        return result;
    return error_set(error, -EIO, "no self-test has vouched for the last frames: %s",
                     stop_is_wait(checked) ? "none came in time"
                                           : sigpipe_consumer_error(consumer));
}

int doubt_tracker_refuse(const struct doubt_tracker *doubts, struct error *error)
{
    uint64_t frames = 0;

    for (size_t i = 0; i < doubts->span_count; i++)
        frames += doubts->spans[i].last - doubts->spans[i].first + 1;
    if (!frames)
        return 0;
    return error_set(error, -EIO,
                     "the engine failed a self-test, so %" PRIu64 " frame%s %s in doubt", frames,
                     plural(frames), frames == 1 ? "is" : "are");
}

void doubt_tracker_free(struct doubt_tracker *doubts)
{
    free(doubts->spans);
    free(doubts->runs);
    free(doubts->open);
}
