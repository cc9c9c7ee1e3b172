/* Keeps a step from being skipped by code that does not know it. */
#include "common/recipe/recipe.h"

int recipe_check_steps(const struct recipe *recipe, uint64_t steps, const char *who,
                       struct error *error)
{
#define STEP(name) #name,
    static const char *const names[] = {EACH_STEP};
#undef STEP

    if (recipe_within(recipe, steps))
        return 0;
    return error_set(error, -ENOTSUP, "%s cannot do the step '%s'", who,
                     names[__builtin_ctzll(recipe->steps & ~steps)]);
}
