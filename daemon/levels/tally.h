/* Sums up one channel's codes, for its level and its count of clipped samples. */
#pragma once

#include "common/steps/input.h"

/* Of real samples, or of the I or the Q of complex ones. Only finite codes count. */
struct moments {
    double count;
    double mean;
    double squares; /* about the mean */
    double least;
    double most;
};

struct tally {
    struct moments parts[2];
    uint64_t clipped;
};

/* Consecutive samples of consecutive lines. */
struct patch {
    uint32_t line;
    uint32_t lines;
    uint32_t sample;
    uint32_t samples;
};

/* A code that is not between these is clipped. They are infinite for floats of no known range. */
struct span code_ends(const struct input_settings *input);

/* See load_bits() on `frame`. */
struct tally tally_patch(const struct input_settings *input, const struct geometry *geometry,
                         const void *frame, struct patch patch, uint32_t channel);

void tally_merge(struct tally *into, const struct tally *more);
