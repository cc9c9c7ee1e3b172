/* Keeps a stretch of each line's samples and of each frame's lines, before all else. */
#pragma once

#include "common/steps/step.h"

struct crop_settings {
    struct span samples;
    struct span lines;
};

struct crop_step {
    char unused; /* the contract says it all */
};

STEP_DECLARE(crop);
