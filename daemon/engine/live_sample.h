/* A copy of one result of a real part, with the samples that it was made from. */
#pragma once

#include "common/reference/reference.h"
#include "daemon/engine/private_part.h"

#define LIVE_FEW_BINS 8 /* of a result whose whole spectrum would take too long to check */

/* Lines of a job. */
struct line_range {
    uint64_t first;
    uint64_t count;
};

/* Bytes of one of the sample's pieces. */
struct live_segment {
    const struct piece *piece;
    uint64_t offset;
    uint64_t bytes;
};

struct live_sample {
    const struct recipe *recipe;
    uint64_t dice;

    struct private_part copy; /* the part as it ran; it has memory only during a check */

    struct line_range result; /* a line, a run, or the part's share of a run */
    struct line_range source; /* those, widened to whole frames where the recipe needs them */
    uint32_t channel;
    uint32_t first_bin; /* of `bins`, as reference_pick() picks them */
    uint32_t bins;

    struct live_segment segments[PART_MAX_PIECES + LIVE_FEW_BINS];
    uint32_t segment_count;
    uint64_t input_capacity;
    unsigned char bytes[]; /* of the segments, in turn */
};

/* NULL without memory. The recipe outlives the sample. Release it with free(). */
struct live_sample *live_sample_new(const struct recipe *recipe, uint64_t seed);

/*
 * Copies a result, picked at random, of a part that has just run. It allocates nothing. False where
 * the result was made from more input than a check can afford.
 */
bool live_sample_take(struct live_sample *sample, const struct part *part);
