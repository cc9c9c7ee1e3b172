/* Draws the settings of the steps that work across lines, channels and frames. */
#pragma once

#include "tests/unit/dsp/dice.h"

#define MOST_REPEATS 40

/* What the line stage makes of a frame. */
struct spectra {
    uint32_t lines;
    uint32_t channels;
    uint32_t bins;
    struct axis axis;
    bool is_whole; /* every bin of the transform is kept */
    bool is_continuous;
};

/* The draft has all other settings. Some of those drawn may not go together. */
void draw_frame_stage(struct dice *dice, struct draft *draft, struct spectra spectra);
