/* Reads each line at new positions, as a weighted sum of a few taps around each. */
#pragma once

#include "common/steps/step.h"

enum resample {
    RESAMPLE_NONE,
    RESAMPLE_POLY,
    RESAMPLE_K,
    RESAMPLE_WAVELENGTH,
    RESAMPLE_TABLE,
};

enum interpolation {
    INTERPOLATION_LINEAR,
    INTERPOLATION_CUBIC,
    INTERPOLATION_LANCZOS,
};

struct resample_settings {
    struct method method;
    enum interpolation interpolation;
};

/* y[j] = sum over t of weights[t][j] * x[resample_tap(first[j] + t)] */
struct resample_step {
    uint32_t length;      /* M; that of the line before, where `taps` is 0 */
    uint32_t taps;        /* 0, 2, 4 or 16 */
    recipe_table first;   /* int32_t[M], from -taps to the line's length */
    recipe_table weights; /* float[taps][M] */
};

STEP_DECLARE(resample);

/* The sample that a tap reads: past an end of the line, the one at that end. */
SHARED_INLINE uint32_t resample_tap(uint32_t length, int32_t sample)
{
    int32_t last = (int32_t)length - 1;

    sample = sample > 0 ? sample : 0;
    return (uint32_t)(sample < last ? sample : last);
}
