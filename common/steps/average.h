/* Joins each run of lines to one line. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

enum average_mode {
    AVERAGE_MEAN,
    AVERAGE_MAX,
    /* The mean R of X[i+1] conj(X[i]). Later steps take |R| as the power, and R's phase. */
    AVERAGE_PULSE_PAIR,
    AVERAGE_MIN,
    AVERAGE_KURTOSIS,
};

struct average_settings {
    uint32_t lines; /* 0: all */
    enum average_mode mode;
};

struct average_step {
    enum average_mode mode;
    enum statistic statistic; /* with products of channels, even where a run is one line */
    uint64_t lines; /* of a run: the contract's run_lines or frame_run, whichever is not 1 */
};

STEP_DECLARE(average);

/* Keeps runs from spanning frames, for the step `key`, or refuses. */
int average_within_frames(struct compilation *c, const char *key);

/* What turns the accumulator of a run of `lines` lines into its power. */
SHARED_INLINE double average_weight(const struct average_step *step, uint64_t lines)
{
    if (step->mode == AVERAGE_PULSE_PAIR)
        return lines > 1 ? 1 / (double)(lines - 1) : 0;
    return step->mode == AVERAGE_MEAN ? 1 / (double)lines : 1;
}
