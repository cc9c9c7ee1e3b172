/* Turns the values of a picture into shades, and suggests the levels for that. */
#pragma once

#include "client/tools/view/reduce.h"

struct contrast {
    double black;
    double white; /* above black */
};

/* In place, from magnitudes or powers. */
void shade_decibels(enum scale scale, float *values, size_t count);

/* The levels that suit this picture. False, with any levels, where it is silent or empty. */
bool shade_suggest(const struct sheet *sheet, const struct reduction *reduction,
                   const struct region *region, bool in_db, struct contrast *levels);

void shade_image(const float *values, size_t count, struct contrast levels, struct extreme extreme,
                 uint8_t *shades);
