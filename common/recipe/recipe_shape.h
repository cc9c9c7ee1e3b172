/* The first half of compiling a recipe: every size and choice, checked, with nothing allocated. */
#pragma once

#include "common/recipe/recipe.h"
#include "common/settings/settings.h"

/* What the steps of compiling share. */
struct compilation {
    const struct input_settings *input;
    const struct pipeline_settings *pipeline;
    struct recipe *recipe;
    const char **key;
    struct error *error;
};

/* Blames the setting `name`, sets the message, and yields -EINVAL. */
#define refuse(compilation, name, ...)                                                             \
    (*(compilation)->key = (name), error_set((compilation)->error, -EINVAL, __VA_ARGS__))

/* Fills all of the recipe's header but its size, its tables and its gains. */
int recipe_shape(const struct compilation *compilation);

/* The pipeline's spectrum, with `auto` settled. */
enum spectrum recipe_spectrum(const struct input_settings *input,
                              const struct pipeline_settings *pipeline);
