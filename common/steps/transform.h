/* The Fourier transform of each line, after zeros up to its size. Each back end has its own. */
#pragma once

#include "common/steps/step.h"

struct transform_settings {
    uint32_t size; /* 0: as many as the window has */
    double refractive_index;
};

struct transform_step {
    uint32_t size;
    bool is_complex; /* the input or the window is; else real to complex */
};

STEP_DECLARE(transform);
