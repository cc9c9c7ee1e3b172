/* Draws recipes and signals at random, from a seed. */
#pragma once

#include "tests/unit/dsp/dice.h"

/* Any valid recipe. `draft` is left with its settings; release both. */
struct recipe *draw_recipe(struct dice *dice, struct draft *draft, bool has_frame_stage);

/* Noise and tones of some size, for every channel, over junk in the padding. Where there is a
 * background, they are often small ones on a large constant. Floats range from 1e-30 to 1e30. */
void draw_signal(struct dice *dice, const struct recipe *recipe, const struct piece *pieces,
                 uint32_t count);

/* Silence, full scale, constants, spikes, NaN, infinities, denormals or random bits. */
void draw_extreme_signal(struct dice *dice, const struct recipe *recipe, const struct piece *piece);
