/* When the lines of a frame of results began. */
#pragma once

#include <stdint.h>

#define NO_SPLIT UINT32_MAX
#define LONGEST_SHIFT_NS 4e18 /* an int64_t holds it */

/* A moment in the frames of the input that a tree of pipelines starts from. */
struct line_start {
    uint64_t timestamp_ns;
    uint64_t sample; /* of one channel, counted from the producer's first */
};

/*
 * Lines are `step` samples apart. Those that began in an earlier frame may lie before a pause, or
 * before lines that were not kept, so the rest have a start of their own.
 */
struct line_times {
    struct line_start first;
    struct line_start later; /* of line `split` */
    uint64_t step;
    double sample_seconds; /* 0: unknown */
    uint32_t split;
    uint32_t unused[3];
};

/* So many samples later, or earlier. */
static inline struct line_start line_start_shift(struct line_start start, int64_t samples,
                                                 double sample_seconds)
{
    if (!samples)
        return start;
    double ns = (double)samples * sample_seconds * 1e9;

    if (ns > -LONGEST_SHIFT_NS && ns < LONGEST_SHIFT_NS)
        start.timestamp_ns += (uint64_t)(int64_t)(ns + (ns < 0 ? -0.5 : 0.5));
    start.sample += (uint64_t)samples;
    return start;
}

static inline struct line_start line_times_at(const struct line_times *times, uint32_t line)
{
    uint32_t from = line < times->split ? 0 : times->split;

    return line_start_shift(line < times->split ? times->first : times->later,
                            (int64_t)((line - from) * times->step), times->sample_seconds);
}
