/* A signal for timing a recipe that detects: noise, and a handful of echoes that stand out. */
#pragma once

#include "common/recipe/recipe.h"

/* Codes from centre - amplitude to centre + amplitude. */
struct code_span {
    double centre;
    double amplitude;
};

/* A share of all codes, as near to the one that means zero as there is room. */
struct code_span scene_span(const struct recipe *recipe, double share);

/* The kept bin that an echo lies in. They count from the strongest. */
uint32_t scene_bin(const struct recipe *recipe, uint32_t echo);

/* Draws so many lines of the input, all different. */
void scene_draw(const struct recipe *recipe, void *frame, uint32_t lines);
