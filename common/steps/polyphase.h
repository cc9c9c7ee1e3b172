/*
 * A filter bank of T taps. A line is T times as long until it has been windowed, by the window
 * times a sinc. Then its T stretches are added, and that sum is transformed.
 */
#pragma once

#include "common/steps/step.h"

#define LIMIT_TAPS 256

struct polyphase_settings {
    uint32_t taps;
};

struct polyphase_step {
    char unused; /* the contract says it all */
};

STEP_DECLARE(polyphase);

/* What the window's sample `j` of `length` is multiplied by. */
double polyphase_weight(uint32_t taps, uint32_t j, uint32_t length);
