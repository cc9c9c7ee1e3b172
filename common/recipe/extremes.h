/* How large the values of a recipe can become. */
#pragma once

#include "common/recipe/recipe.h"

double recipe_largest_weight(const struct recipe *recipe);
double recipe_largest_background(const struct recipe *recipe);

/* Whether no input can make a power that leaves float32, so that a back end need not check. */
bool recipe_is_bounded(const struct recipe *recipe);
