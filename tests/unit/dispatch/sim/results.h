/* What the model and the fake engines both make of a line's checksums: sums, and results. */
#pragma once

#include "tests/unit/dispatch/sim/streams.h"

#define MOST_SUMS (MOST_BINS * PAIR_NUMBERS)
#define DETECTION_LEVEL 30000 /* about half of the checksums pass it */

/* Adds a line to a run's accumulator, in which it is the first where `is_new`. */
void sums_add(const struct plan *plan, double sums[MOST_SUMS], const double checksums[MOST_BINS],
              bool is_new);

/* Comes before a frame's lines are put. */
void results_begin(const struct plan *plan, void *frame);

/* Writes a run of `lines` as that line of a frame, or adds its detections to a list. */
void results_put(const struct plan *plan, void *frame, uint32_t line, const double sums[MOST_SUMS],
                 uint64_t lines);

/* Makes a whole frame of a group's digest, which covers all its samples and its frames' parity. */
void results_of_group(const struct plan *plan, void *frame, uint32_t lines, uint32_t digest);

static inline uint32_t digest_with(uint32_t digest, uint32_t value)
{
    return digest * 31 + value;
}
