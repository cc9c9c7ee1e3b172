/* Draws numbers, and the tables and windows that several steps take, from a seed. */
#pragma once

#include "tests/unit/dsp/fixture.h"

#define PICK(dice, array) ((array)[roll_between(dice, 0, COUNT_OF(array) - 1)])

struct dice {
    uint64_t state;
};

uint64_t roll(struct dice *dice);
/* From `low` to `high`, both included. */
uint32_t roll_between(struct dice *dice, uint64_t low, uint64_t high);
bool one_in(struct dice *dice, uint32_t count);
double roll_real(struct dice *dice, double low, double high);

/* Entry j is shape[0] + j * shape[1], plus noise of up to shape[2]. */
void draw_table(struct dice *dice, struct draft *draft, const char *key, const char *form,
                struct table table, const double shape[3]);
void draw_window(struct dice *dice, struct draft *draft, const char *key, uint32_t length);
