/* A pipeline's settings, compiled: the contract, and each step's numbers and tables. */
#pragma once

#include "common/steps/steps.h"

/*
 * One immutable block with no pointers, its tables after this header, so that a copy of its bytes
 * in another process or on a GPU is the same recipe.
 */
struct recipe {
    struct contract contract;
    /* STEP_BIT() of those that are active. Whatever computes lists the steps that it can do. */
    uint64_t steps;
#define STEP(name) struct name##_step name;
    EACH_STEP
#undef STEP
};

SHARED_INLINE const void *recipe_at(const struct recipe *recipe, recipe_table table)
{
    return (const char *)recipe + table;
}

/* For channel `selected` of the line stage. */
static inline const struct step_decoder *recipe_decoder(const struct recipe *recipe,
                                                        uint32_t selected)
{
    return (const struct step_decoder *)recipe_at(recipe, recipe->decode.decoders) + selected;
}

/* The mean of that channel's row of the background table, in I (0) or Q (1). 0 without one. */
static inline double recipe_background_level(const struct recipe *recipe, uint32_t selected,
                                             uint32_t component)
{
    const struct background_step *step = &recipe->background;
    const double *levels = (const double *)recipe_at(recipe, step->levels);

    return step->levels ? levels[(step->rows > 1 ? 2 * selected : 0) + component] : 0;
}

/* Where that row starts in the table, in floats. */
static inline uint64_t recipe_background_row(const struct recipe *recipe, uint32_t selected)
{
    uint64_t values =
        (uint64_t)recipe->contract.length * (recipe->contract.input.format.is_complex ? 2 : 1);

    return recipe->background.rows > 1 ? selected * values : 0;
}

static inline bool recipe_has_frame_stage(const struct recipe *recipe)
{
    return recipe->steps & STEP_BIT(frame_stage);
}

/*
 * The line stage of a recipe with a frame stage, as a recipe of its own. It gives each line's
 * spectrum as f32 magnitudes or as cf32. Release it with free(). NULL without memory.
 */
struct recipe *recipe_line_stage(const struct recipe *recipe);

/* Whether it has no active step but those of `steps`. */
static inline bool recipe_within(const struct recipe *recipe, uint64_t steps)
{
    return (recipe->steps & ~steps) == 0;
}

/* Whether its samples must be rounded as common/steps/dither.h says, to keep the accuracy. */
bool recipe_dithers(const struct recipe *recipe);

/* -ENOTSUP, naming the step, unless it is within `steps`, which `who` can do. */
int recipe_check_steps(const struct recipe *recipe, uint64_t steps, const char *who,
                       struct error *error);
