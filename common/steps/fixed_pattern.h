/* Subtracts a fixed pattern from each complex bin: a table, or one found in the frame. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

#define FIXED_PATTERN_RUNS 9
#define PATTERN_SUMS 3 /* the numbers that min-variance accumulates for each bin */

enum fixed_pattern {
    FIXED_PATTERN_NONE,
    FIXED_PATTERN_MIN_VARIANCE,
    FIXED_PATTERN_TABLE,
};

struct fixed_pattern_settings {
    struct method method;
};

struct fixed_pattern_step {
    enum fixed_pattern kind;
    recipe_table table; /* complex float for each kept bin */
};

STEP_DECLARE(fixed_pattern);

/*
 * Takes a run of `lines` lines, by its sums in one bin, as the pattern if it
 * varies less than `*least`, the least variance of the runs before it. A run with a NaN or an
 * infinity is never taken, and the pattern is NaN until one is.
 */
SHARED_INLINE void step_choose_run(const double sums[PATTERN_SUMS], double lines, bool is_first,
                                   double *least, float *pattern_re, float *pattern_im)
{
    double re = sums[0] / lines;
    double im = sums[1] / lines;
    double variance = sums[2] / lines - (re * re + im * im);

    if (is_first) {
        *least = (double)INFINITY;
        *pattern_re = *pattern_im = NAN;
    }
    if (variance < *least) {
        *least = variance;
        *pattern_re = (float)re;
        *pattern_im = (float)im;
    }
}
