/* Checks a pipeline's settings against each other and the limits, and compiles them. */
#pragma once

#include "common/settings/settings.h"

struct recipe;

/* What is known of a recipe before its tables are made, which may take seconds. */
struct outline {
    struct contract contract;
    struct signal_shape shape; /* of the results, or of what a list is made from */
    const char *quantity;
    uint32_t fft_size;
    uint32_t first_bin; /* of the transform, that is kept */
};

/* On failure `*key` names the setting to blame. */
int recipe_outline(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct outline *outline, const char **key, struct error *error);

/* What a pipeline that reads this one's results must know of them. It points into the settings. */
int recipe_spectrum_source(const struct input_settings *input,
                           const struct pipeline_settings *pipeline, struct spectrum_source *source,
                           const char **key, struct error *error);

/* The same checks, and those of the tables. Release the recipe with free(). */
int recipe_compile(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe **recipe, const char **key, struct error *error);

/* For code that knows no more of a recipe. It is also where the block starts. */
static inline struct contract *recipe_contract(struct recipe *block)
{
    return (void *)block;
}
