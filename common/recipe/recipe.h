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

/* For channel `selected` of the output. */
static inline const struct step_decoder *recipe_decoder(const struct recipe *recipe,
                                                        uint32_t selected)
{
    return (const struct step_decoder *)recipe_at(recipe, recipe->decode.decoders) + selected;
}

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
