/*
 * Where a recipe has a step that needs more than one bin of one line, the line stage ends with
 * `normalize`, and hands its spectra to the frame stage. That does all later steps, `average` too.
 */
#pragma once

#include "common/steps/step.h"

struct frame_stage_settings {
    char unused; /* other steps call for it */
};

/* Filled in whether it is active or not. */
struct frame_stage_step {
    bool takes_complex; /* the line stage gives X; else |X| */
    uint32_t channels;  /* that the line stage works on and gives */
    uint32_t bins;
    uint32_t result_channels; /* of a line that is scaled, and then stored or searched */
    uint32_t result_values;
};

STEP_DECLARE(frame_stage);
