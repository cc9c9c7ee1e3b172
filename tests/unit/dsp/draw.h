/* Draws recipes and signals at random, from a seed. */
#pragma once

#include "tests/unit/dsp/fixture.h"

struct dice {
    uint64_t state;
};

uint64_t roll(struct dice *dice);
/* From `low` to `high`, both included. */
uint32_t roll_between(struct dice *dice, uint64_t low, uint64_t high);
bool one_in(struct dice *dice, uint32_t count);
double roll_real(struct dice *dice, double low, double high);

/* Any valid recipe. `draft` is left with its settings; release both. */
struct recipe *draw_recipe(struct dice *dice, struct draft *draft);

/* Noise and tones of some size, for every channel, over junk in the padding. Where there is a
 * background, they are often small ones on a large constant. */
void draw_signal(struct dice *dice, const struct recipe *recipe, const struct piece *pieces,
                 uint32_t count);

/* Silence, full scale, constants, spikes, NaN, infinities, denormals or random bits. */
void draw_extreme_signal(struct dice *dice, const struct recipe *recipe, const struct piece *piece);
