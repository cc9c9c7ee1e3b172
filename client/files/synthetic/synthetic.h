/* Frames whose spectra show the synthetic scene, in any format and geometry. */
#pragma once

#include "common/settings/settings.h"

struct synthetic;

/* Draws the scene, the same each time. Release it with free(). NULL without memory. */
struct synthetic *synthetic_new(const struct geometry *geometry,
                                const struct input_settings *input);

/* Copies out the next frame, in which the scene has moved on a little. */
void synthetic_fill(struct synthetic *synthetic, void *data);
