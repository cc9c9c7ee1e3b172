/* All that the daemon knows of a recipe: what goes in and out, and what a result needs. */
#pragma once

#include "common/contract/accumulator.h"
#include "common/format/format.h"

#define ENDLESS_RUN (UINT64_C(1) << 62) /* one that no signal fills */

/* Lines of a frame, and samples of each. */
struct frame_region {
    uint32_t first_line;
    uint32_t lines;
    uint32_t first_sample;
    uint32_t samples;
};

/* A recipe's block begins with this. */
struct contract {
    uint64_t bytes; /* of the whole block */
    struct geometry input;
    /* Planar and unpadded: f32, cf32, u16 or u8. `lines` is the most that one input frame, or one
     * group, can complete. */
    struct geometry output;

    /* This much of each frame, joined, is the signal. Its line j is `length` samples from j * hop.
     */
    struct frame_region kept;
    uint32_t length;
    uint32_t hop;
    uint32_t taps;      /* stretches of a line that are added before its transform, or 1 */
    bool continuous;    /* length or hop differs from kept.samples */
    bool whole_frames;  /* a line's result needs all of its frame, so a frame cannot be cut */
    uint32_t min_lines; /* a frame with fewer, kept or not, has no result */
    uint32_t points;    /* the most values that a line of one channel has on its way: its cost */
    uint32_t channels;  /* the most that there are on the way */

    /* Where it is not 0, every frame becomes so many lines, however short it is. */
    uint32_t transformed_lines;
    /* So many of a frame's lines make one result, and a frame that they do not divide has none. */
    uint32_t frame_run;
    /* Frames kR to kR + R - 1, by their sequence, make one frame if all have the same kept lines.
     */
    uint32_t group_frames;
    /* The producer's frames that each frame of the input stands for, as a group's result does. */
    uint32_t input_group;
    /* Where it is not 0, a frame of results is a list, of at most so many lines. See list.h. */
    uint32_t list_lines;

    /* So many lines make one of the output. Where that is over 1, `sums` holds an open run,
     * transformed_lines is 0, and frame_run and group_frames are 1. */
    uint64_t run_lines;
    struct accumulator sums;
    uint64_t finish_cells; /* finish_run() takes multiples of so many of the accumulator's */

    double sample_seconds; /* that a sample of the input takes, or 0 */
    bool mixes_lines;      /* a frame's results are not in the order of time */
};

static inline bool contract_has_runs(const struct contract *contract)
{
    return contract->run_lines > 1;
}

/* Whether one result may need several frames. */
static inline bool contract_spans_frames(const struct contract *contract)
{
    return contract->continuous || contract_has_runs(contract);
}

/* Whether each group of frames, be it of one, has a frame of results that is not line for line. */
static inline bool contract_reshapes_frames(const struct contract *contract)
{
    return contract->transformed_lines || contract->frame_run > 1 || contract->group_frames > 1;
}

/* The producer's frames that one group stands for. */
static inline uint64_t contract_group_span(const struct contract *contract)
{
    return (uint64_t)contract->group_frames * contract->input_group;
}

/* Whether each line of the results begins a fixed time after the one before. */
static inline bool contract_has_line_step(const struct contract *contract)
{
    return !contract->mixes_lines && contract->run_lines != ENDLESS_RUN;
}

/* Whether a job cannot be cut into parts. */
static inline bool contract_needs_whole_jobs(const struct contract *contract)
{
    return contract->whole_frames || contract->list_lines;
}

/* What a frame of `lines` lines, at least min_lines, adds to the signal. */
static inline uint32_t contract_kept_lines(const struct contract *contract, uint32_t lines)
{
    return (uint32_t)min_u64(lines - contract->kept.first_line, contract->kept.lines);
}

/* The samples of the signal that so many lines of it cover. */
static inline uint64_t contract_samples(const struct contract *contract, uint64_t lines)
{
    return (lines - 1) * contract->hop + contract->length;
}

/* In a continuous signal, every window and every input line begins at a multiple of this. */
static inline uint32_t contract_page(const struct contract *contract)
{
    return (uint32_t)common_divisor(contract->hop, contract->kept.samples);
}

/* Over a link, each stretch of lines sends its overlap again. So many times that makes it little.
 */
#define OVERLAP_RATIO 64
#define MOST_UNCUT_LINES 512 /* where windows overlap more, the work outweighs the link */

/* The lines of such a stretch. */
static inline uint64_t contract_uncut_lines(const struct contract *contract)
{
    uint64_t overlap = contract->length - min_u64(contract->hop, contract->length);

    return clamp_u64(divide_up(OVERLAP_RATIO * overlap, contract->hop), 1, MOST_UNCUT_LINES);
}

/* The signal's whole lines from its sample `start` on, once `kept_lines` of the input are there. */
static inline uint64_t contract_lines(const struct contract *contract, uint64_t start,
                                      uint64_t kept_lines)
{
    uint64_t samples = kept_lines * contract->kept.samples;

    if (!contract->continuous)
        return kept_lines;
    return samples < start + contract->length
               ? 0
               : (samples - start - contract->length) / contract->hop + 1;
}

/* The most lines of the signal that begin in so many frames. */
static inline uint64_t contract_frame_lines(const struct contract *contract, uint64_t frames)
{
    return divide_up(frames * contract->kept.lines * contract->kept.samples, contract->hop);
}

/* The lines of the signal that begin in a whole frame, on average. */
static inline double contract_mean_lines(const struct contract *contract)
{
    return (double)contract->kept.lines * contract->kept.samples / contract->hop;
}

/* The result lines of a frame or a group with so many kept lines, where nothing spans frames. */
static inline uint32_t contract_result_lines(const struct contract *contract, uint32_t kept_lines)
{
    return (contract->transformed_lines ? contract->transformed_lines : kept_lines) /
           contract->frame_run;
}

/* The most that one frame or group completes. A list is made of so many. */
static inline uint64_t contract_most_result_lines(const struct contract *contract)
{
    if (contract_spans_frames(contract))
        return divide_up(contract_frame_lines(contract, 1), contract->run_lines);
    return contract_result_lines(contract, contract->kept.lines);
}

/* Of all channels, for each line of the signal. */
static inline uint64_t contract_line_points(const struct contract *contract)
{
    return (uint64_t)contract->points * contract->channels *
           max_u64(divide_up(contract->transformed_lines, contract->kept.lines), 1);
}
