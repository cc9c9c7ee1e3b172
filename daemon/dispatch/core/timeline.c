/* Works out when each of a pipeline's result lines began. */
#include "daemon/dispatch/core/timeline.h"

/* The producer's samples that so many of the signal's stand for. */
static int64_t raw_samples(const struct contract *contract, const struct timed_frame *frame,
                           int64_t samples)
{
    if (frame->is_raw && contract->continuous)
        return samples;
    return (int64_t)((uint64_t)(samples / contract->kept.samples) * frame->times->step);
}

/* The signal's sample that lies so far past the frame's first, or before it. */
static inline struct line_start locate(const struct contract *contract,
                                       const struct timed_frame *frame, int64_t offset)
{
    const struct frame_region *kept = &contract->kept;
    int64_t lines = offset > 0 ? offset / kept->samples : 0;
    struct line_start line = line_times_at(frame->times, kept->first_line + (uint32_t)lines);
    int64_t rest = offset - lines * kept->samples;

    if (!contract->continuous)
        return line;
    return line_start_shift(
        line, raw_samples(contract, frame, rest + (frame->is_raw ? kept->first_sample : 0)),
        frame->times->sample_seconds);
}

/* In the signal's samples. */
static uint64_t result_step(const struct contract *contract)
{
    return contract->run_lines * contract->frame_run * contract->hop;
}

static inline void begin(struct line_times *next, const struct contract *contract,
                         const struct timed_frame *frame, int64_t offset)
{
    next->first = locate(contract, frame, offset);
    next->split = NO_SPLIT;
    next->sample_seconds = frame->times->sample_seconds;
    if (!contract_has_line_step(contract))
        next->step = 0;
    else if (contract->continuous)
        next->step = (uint64_t)raw_samples(contract, frame, (int64_t)result_step(contract));
    else
        next->step = contract->run_lines * contract->frame_run * frame->times->step;
}

/* Where the frame's last evenly spaced lines begin, past its first kept sample. */
static int64_t last_stretch(const struct contract *contract, const struct timed_frame *frame)
{
    const struct frame_region *kept = &contract->kept;
    uint64_t line = (uint64_t)frame->times->split - kept->first_line;

    return line < frame->kept_lines ? (int64_t)(line * kept->samples) : 0;
}

/* Gives the results from `from` on a start of their own. `second` is the offset of result 1. */
static void split(struct line_times *times, const struct contract *contract,
                  const struct timed_frame *frame, uint32_t results, int64_t second, int64_t from)
{
    uint64_t step = result_step(contract);
    uint64_t passed = second < from ? divide_up((uint64_t)(from - second), step) : 0;

    if (!contract_has_line_step(contract) || passed + 1 >= results)
        return;
    struct line_start even = line_times_at(times, (uint32_t)passed + 1);
    struct line_start start = locate(contract, frame, second + (int64_t)(passed * step));

    /* A continuous signal has no pauses, whatever its timestamps say. */
    if (start.sample == even.sample &&
        (contract->continuous || start.timestamp_ns == even.timestamp_ns))
        return;
    times->later = start;
    times->split = (uint32_t)passed + 1;
}

void timeline_begin_job(struct timeline *timeline, const struct contract *contract,
                        const struct job *job, bool has_run)
{
    timeline->has_begun &= has_run || job->carry_lines;
    timeline->passed = (uint64_t)job->carry_lines * contract->kept.samples;
    timeline->start = job->start;
    timeline->results = 0;
}

/* A frame's results begin with it, and a group's with its first frame. */
static void pass_whole(struct timeline *timeline, const struct contract *contract,
                       const struct timed_frame *frame, struct line_times *times)
{
    if (!timeline->has_begun) {
        struct line_times *next = frame->results ? times : &timeline->next;

        begin(next, contract, frame, 0);
        if (frame->times->split != NO_SPLIT)
            split(next, contract, frame, contract_result_lines(contract, frame->kept_lines),
                  (int64_t)result_step(contract), last_stretch(contract, frame));
    } else if (frame->results) {
        *times = timeline->next;
    }
    timeline->has_begun = !frame->results;
}

static void begin_if_reached(struct timeline *timeline, const struct contract *contract,
                             const struct timed_frame *frame)
{
    int64_t offset = (int64_t)(timeline->start - timeline->passed);

    if (timeline->has_begun || offset >= (int64_t)frame->kept_lines * contract->kept.samples)
        return;
    begin(&timeline->next, contract, frame, offset);
    timeline->has_begun = true;
}

void timeline_pass(struct timeline *timeline, const struct contract *contract,
                   const struct job *job, const struct timed_frame *frame, struct line_times *times)
{
    if (!contract_spans_frames(contract)) {
        pass_whole(timeline, contract, frame, times);
        return;
    }
    begin_if_reached(timeline, contract, frame);
    if (frame->results) {
        int64_t second =
            (int64_t)(job_result_start(job, contract, timeline->results + 1) - timeline->passed);

        *times = timeline->next;
        split(times, contract, frame, frame->results, second,
              frame->is_cut ? second : last_stretch(contract, frame));
        timeline->results += frame->results;
        timeline->start = job_result_start(job, contract, timeline->results);
        timeline->has_begun = false;
        begin_if_reached(timeline, contract, frame);
    }
    timeline->passed += (uint64_t)frame->kept_lines * contract->kept.samples;
}
