/* Multiplies the bins so that a tone reads as its amplitude or RMS, or noise as a density. */
#pragma once

#include "common/steps/step.h"

enum normalize {
    NORMALIZE_NONE,
    NORMALIZE_AMPLITUDE,
    NORMALIZE_RMS,
    NORMALIZE_DENSITY,
};

struct normalize_settings {
    enum normalize kind;
};

struct normalize_step {
    float gain;
    float edge_gain; /* in its place, at X[0] and an even size's X[fft_size / 2] */
    uint32_t fft_size;
};

STEP_DECLARE(normalize);

/* What a transform with this window is divided by, or 0 where the window has no such sum. */
double normalize_divisor(enum normalize kind, struct window_sums sums);

/* What X[index] is multiplied by. */
SHARED_INLINE float step_bin_gain(const struct normalize_step *step, uint32_t index)
{
    return index == 0 || 2 * index == step->fft_size ? step->edge_gain : step->gain;
}
