/*
 * The line that gathers most in one of the bins that the self-test checks: a tone, bent to undo
 * resampling and dispersion. Unlike noise, it stands as far above the tolerance at any length.
 */
#pragma once

#include "common/reference/reference.h"

struct selftest_tone {
    float complex *samples; /* [length], of size 1 or 0. NULL without memory; else free() it */
    double height;          /* roughly the magnitude of its bin */
};

struct selftest_tone selftest_tone_make(const struct recipe *recipe,
                                        const struct reference_job *job);
