/* Shares a recipe's offsets and scales between the kernels' decoders and tables. */
#include "cuda/plan/levels.h"

#include "common/recipe/extremes.h"

#include <float.h>

#define MODERATE 1e12 /* a few factors this far from 1 stay well within float32 */

static bool is_moderate(double value)
{
    return fabs(value) < MODERATE && fabs(value) > 1 / MODERATE;
}

struct levels_plan levels_choose(const struct recipe *recipe)
{
    const struct step_decoder *first = recipe_decoder(recipe, 0);
    enum sample_type type = recipe->contract.input.format.type;
    bool is_integer = recipe->decode.bits > 0;
    bool dithers = recipe_dithers(recipe); /* then the scale, and any fraction, come before that */
    bool is_common = is_integer && !dithers && is_moderate(first->scale) &&
                     is_moderate(recipe_largest_weight(recipe)) &&
                     recipe_largest_background(recipe) < MODERATE;
    bool is_reachable = recipe->background.kind == BACKGROUND_TABLE;
    struct levels_plan levels = {0};

    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, channel);

        is_common = is_common && decoder->scale == first->scale;
        for (uint32_t part = 0; part < 2; part++)
            is_reachable =
                is_reachable && decoder->scale != 0 &&
                background_origin(recipe_background_level(recipe, 0, part), decoder, type).rest ==
                    0;
    }
    levels.scale = is_common ? first->scale : 1;
    /* A whole code is one subtraction, where a fraction is two. */
    for (uint32_t part = 0; is_reachable && part < 2; part++) {
        double code = background_origin(recipe_background_level(recipe, 0, part), first, type).code;

        levels.taken[part] = is_integer && !dithers ? (rint(code) - first->offset) * first->scale
                                                    : recipe_background_level(recipe, 0, part);
    }
    return levels;
}

struct decoder levels_decoder(const struct recipe *recipe, const struct shape *shape,
                              const struct levels_plan *levels, uint32_t channel)
{
    const struct step_decoder *from = recipe_decoder(recipe, channel);
    int exponent = shape->type == SAMPLE_F64 && from->scale != 0 ? ilogb(from->scale) : 0;
    struct decoder decoder = {.scale = (float)ldexp(from->scale / levels->scale, -exponent),
                              .exponent = exponent,
                              .bias = level_bias(shape),
                              .channel = from->channel};

    for (uint32_t part = 0; part < 2; part++) {
        double code = from->offset + (levels->taken[part] ? levels->taken[part] / from->scale : 0);

        /* Those that levels_choose() made whole are so again, but for rounding. */
        if (!shape_is_float(shape) && fabs(code - rint(code)) < 4 * DBL_EPSILON * fabs(code))
            code = rint(code);
        decoder.offset[part] = level_of_value(shape, ldexp(code, exponent));
    }
    return decoder;
}

float levels_background(const struct recipe *recipe, const struct levels_plan *levels, size_t index)
{
    const float *table = recipe_at(recipe, recipe->background.table);
    size_t part = recipe->contract.input.format.is_complex ? index % 2 : 0;

    return (
        float)((table[index] + (recipe_background_level(recipe, 0, part) - levels->taken[part])) /
               levels->scale);
}
