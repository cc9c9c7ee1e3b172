/* Joins the power of each run of lines to one line. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

enum average_mode {
    AVERAGE_MEAN,
    AVERAGE_MAX,
};

struct average_settings {
    uint32_t lines; /* 0: all */
    enum average_mode mode;
};

struct average_step {
    enum average_mode mode;
};

STEP_DECLARE(average);

/* What turns the accumulator of a run of `lines` lines into its power. */
SHARED_INLINE double average_weight(const struct average_step *step, uint64_t lines)
{
    return step->mode == AVERAGE_MEAN ? 1 / (double)lines : 1;
}
