/* What back ends ask of a recipe as a whole. */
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

bool recipe_cancels_dc(const struct recipe *recipe)
{
    const float *window = recipe_at(recipe, recipe->window.table);
    bool cancels = recipe->background.kind == BACKGROUND_LINE_MEAN && !recipe->resample.taps &&
                   !recipe->window.is_complex;

    for (uint32_t i = 1; cancels && i < recipe->resample.length; i++)
        cancels = window[i] == window[0];
    return cancels;
}
