/*
 * Multiplies each bin by a gain of its own, in the line stage and after `normalize`. A gain's
 * square need not fit a float32.
 */
#pragma once

#include "common/steps/step.h"

enum weighting {
    WEIGHTING_NONE,
    WEIGHTING_A,
    WEIGHTING_C,
    WEIGHTING_VELOCITY,
    WEIGHTING_DISPLACEMENT,
    WEIGHTING_TABLE,
};

struct weighting_settings {
    struct method method;
};

struct weighting_step {
    recipe_table gains; /* a float for each kept bin. It may be 0 or negative */
};

STEP_DECLARE(weighting);
