/* Cuts the signal into the lines that are transformed, which may overlap. */
#pragma once

#include "common/steps/step.h"

struct segment_settings {
    uint32_t length; /* 0: the input's samples */
    uint32_t hop;    /* 0: the length */
};

struct segment_step {
    char unused; /* the contract says it all */
};

STEP_DECLARE(segment);
