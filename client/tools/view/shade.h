/* Turns a reduction's values into decibels, and into the 256 shades of the colour map. */
#pragma once

#include "client/tools/view/reduce.h"

struct contrast {
    double black;
    double white; /* above black */
};

/* In place, from magnitudes or powers. */
void shade_decibels(enum scale scale, float *values, size_t count);

/* The levels that suit this picture. */
struct contrast shade_suggest(const struct reduction *reduction, const struct region *region,
                              bool is_input, bool in_db);

void shade_image(const float *values, size_t count, struct contrast levels, uint8_t *shades);
