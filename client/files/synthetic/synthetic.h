/* Frames whose spectra show the synthetic scene, in any format and geometry. */
#pragma once

#include "common/format/format.h"

/* Where the input's decoding looks for an integer's bits. */
struct synthetic_style {
    uint32_t shift;
    uint32_t bits;
};

struct synthetic;

/* Draws the scene, the same each time. Release it with free(). NULL without memory. */
struct synthetic *synthetic_new(const struct geometry *geometry, struct synthetic_style style);

/* Copies out the next frame, in which the scene has moved on a little. */
void synthetic_fill(struct synthetic *synthetic, void *data);
