/* Puts the transform's bins in the order of a spectrum, and keeps a stretch of them. */
#pragma once

#include "common/steps/step.h"

enum spectrum {
    SPECTRUM_AUTO,
    SPECTRUM_HALF,
    SPECTRUM_FULL,
    SPECTRUM_CENTERED,
};

struct bins_settings {
    struct span kept;
    struct span span;
    enum spectrum spectrum;
};

struct bins_step {
    uint32_t first;
    uint32_t fft_size;
};

STEP_DECLARE(bins);

/* The k of the X[k] that is kept bin `bin`. A real transform has those past half as conjugates. */
SHARED_INLINE uint32_t step_bin_index(const struct bins_step *step, uint32_t bin)
{
    uint32_t index = step->first + bin;

    return index < step->fft_size ? index : index - step->fft_size;
}
