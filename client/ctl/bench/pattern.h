/*
 * The samples that the benchmark's producer sends, and the results that its consumer must get. A
 * slot is filled once. After that a frame costs only a few marks, which its number chooses.
 */
#pragma once

#include "common/recipe/recipe.h"

#define REFERENCE_SAMPLES 2048 /* in a line of the reference frame */

/* A frame of the pipeline. */
struct result_frame {
    const void *data;
    uint64_t sequence;
    uint64_t first_line; /* how many came before it */
    uint32_t lines;      /* for a list, these two count the lines that were searched */
    uint64_t averaged;
    uint32_t listed;
    uint32_t omitted;
};

/* Of the signal, in a whole frame. */
static inline uint64_t frame_samples(const struct contract *contract)
{
    return (uint64_t)contract->kept.lines * contract->kept.samples;
}

/* The lines of the signal in the first so many frames. */
static inline uint64_t signal_lines(const struct contract *contract, uint64_t frames)
{
    return contract_lines(contract, 0, frames * contract->kept.lines);
}

/* The lines of results that they complete. */
static inline uint64_t result_lines(const struct contract *contract, uint64_t frames)
{
    if (contract_spans_frames(contract))
        return signal_lines(contract, frames) / contract->run_lines;
    return frames / contract->group_frames * contract_most_result_lines(contract);
}

/* The head of each kind's own struct. */
struct pattern {
    /* Writes all that the frames have in common. */
    void (*fill)(const struct pattern *pattern, void *frame);
    /* Makes a filled frame number `sequence`. */
    void (*mark)(const struct pattern *pattern, void *frame, uint64_t sequence);
    /* -EBADMSG names the first wrong value. */
    int (*check)(const struct pattern *pattern, const struct result_frame *frame,
                 struct error *error);
    void (*free)(struct pattern *pattern);
    size_t witness; /* a byte of a mark, which is 0 in no marked frame */
};

/* Each returns NULL without memory. The recipe outlives the pattern. */

/*
 * For u16 or mono12p lines of REFERENCE_SAMPLES, each with a result of its own, and for the longest
 * line. It checks the first frames whole, and some bins of every other frame.
 */
struct pattern *pattern_of_lines(const struct recipe *recipe);

/* For any recipe. It checks some bins of as many results as the reference can soon work out. */
struct pattern *pattern_of_cycle(const struct recipe *recipe);

/* Tells a frame that was marked from fresh, zeroed memory. It reads only what marking writes. */
static inline bool pattern_is_filled(const struct pattern *pattern, const void *frame)
{
    return ((const uint8_t *)frame)[pattern->witness] != 0;
}
