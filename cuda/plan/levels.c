/* Shares a recipe's offsets and scales between the kernels' decoders and tables. */
#include "cuda/plan/levels.h"

#include "common/recipe/extremes.h"

#include <float.h>

#define MODERATE 1e12 /* a few factors this far from 1 stay well within float32 */

static bool is_moderate(double value)
{
    return fabs(value) < MODERATE && fabs(value) > 1 / MODERATE;
}

bool levels_can_scale_late(const struct recipe *recipe)
{
    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++)
        if (!is_moderate(recipe_decoder(recipe, channel)->scale))
            return false;
    return is_moderate(recipe_largest_weight(recipe));
}

struct levels_plan levels_choose(const struct recipe *recipe)
{
    const struct step_decoder *first = recipe_decoder(recipe, 0);
    enum sample_type type = recipe->contract.input.format.type;
    bool is_integer = recipe->decode.bits > 0;
    bool dithers = recipe_dithers(recipe); /* then the scale, and any fraction, come before that */
    bool is_common = is_integer && !dithers && levels_can_scale_late(recipe) &&
                     recipe_largest_background(recipe) < MODERATE;
    bool is_reachable = recipe->background.kind == BACKGROUND_TABLE;

    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, channel);

        is_common = is_common && decoder->scale == first->scale;
        for (uint32_t part = 0; part < 2; part++)
            is_reachable =
                is_reachable && decoder->scale != 0 &&
                background_origin(recipe_background_level(recipe, channel, part), decoder, type)
                        .rest == 0;
    }
    return (struct levels_plan){is_common ? first->scale : 1, is_reachable, is_integer && !dithers};
}

/* How much of the background table's level a channel's offset takes over. */
static double level_taken(const struct recipe *recipe, const struct levels_plan *levels,
                          uint32_t channel, uint32_t part)
{
    const struct step_decoder *decoder =
        recipe_decoder(recipe, recipe->background.rows > 1 ? channel : 0);
    double level = recipe_background_level(recipe, channel, part);

    if (!levels->takes_level)
        return 0;
    if (!levels->takes_whole_codes)
        return level;

    double code = background_origin(level, decoder, recipe->contract.input.format.type).code;

    return (rint(code) - decoder->offset) * decoder->scale;
}

struct decoder levels_decoder(const struct recipe *recipe, const struct shape *shape,
                              const struct levels_plan *levels, uint32_t channel)
{
    const struct step_decoder *from = recipe_decoder(recipe, channel);
    int exponent = shape->type == SAMPLE_F64 && from->scale != 0 ? ilogb(from->scale) : 0;
    struct decoder decoder = {.scale = (float)ldexp(from->scale / levels->scale, -exponent),
                              .exponent = exponent,
                              .bias = level_bias(shape),
                              .channel = from->channel,
                              .background =
                                  recipe->background.rows > 1 ? channel * shape_pairs(shape) : 0};

    for (uint32_t part = 0; part < 2; part++) {
        double taken = level_taken(recipe, levels, channel, part);
        double code = from->offset + (taken != 0 ? taken / from->scale : 0);

        /* Those that level_taken() made whole are so again, but for rounding. */
        if (!shape_is_float(shape) && fabs(code - rint(code)) < 4 * DBL_EPSILON * fabs(code))
            code = rint(code);
        decoder.offset[part] = level_of_value(shape, ldexp(code, exponent));
    }
    return decoder;
}

void levels_background(const struct recipe *recipe, const struct levels_plan *levels, uint32_t row,
                       size_t floats, float *rest)
{
    const float *table = (const float *)recipe_at(recipe, recipe->background.table) +
                         recipe_background_row(recipe, row);
    uint32_t parts = recipe->contract.input.format.is_complex ? 2 : 1;

    for (uint32_t part = 0; part < parts; part++) {
        double left =
            recipe_background_level(recipe, row, part) - level_taken(recipe, levels, row, part);

        for (size_t index = part; index < floats; index += parts)
            rest[index] = (float)((table[index] + left) / levels->scale);
    }
}
