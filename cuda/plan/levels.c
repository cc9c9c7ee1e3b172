/* Shares a recipe's offsets and scales between the kernels' decoders and tables. */
#include "cuda/plan/levels.h"

#include <float.h>

#define MODERATE 1e12 /* a few factors this far from 1 stay well within float32 */

/* While the largest magnitude is between these, no square that matters leaves float32. */
#define PLAIN_MAGNITUDE_LOW 1e-11
#define PLAIN_MAGNITUDE_HIGH                                                                       \
    3e16 /* I and Q, means, resampling and a pattern add less than 30 times */

static double largest_of(const struct recipe *recipe, recipe_table table, size_t count)
{
    const float *values = recipe_at(recipe, table);
    float largest = 0;

    for (size_t index = 0; table && index < count; index++)
        largest = fmaxf(largest, fabsf(values[index]));
    return largest;
}

static double largest_weight(const struct recipe *recipe)
{
    return largest_of(recipe, recipe->window.table,
                      (size_t)recipe->resample.length * (recipe->window.is_complex ? 2 : 1));
}

static double largest_background(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    return largest_of(recipe, recipe->background.table,
                      (size_t)contract->length * (contract->input.format.is_complex ? 2 : 1)) +
           fabs(recipe->background.level[0]) + fabs(recipe->background.level[1]);
}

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
                     is_moderate(largest_weight(recipe)) && largest_background(recipe) < MODERATE;
    bool is_reachable = recipe->background.kind == BACKGROUND_TABLE;
    struct levels_plan levels = {0};

    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, channel);

        is_common = is_common && decoder->scale == first->scale;
        for (uint32_t part = 0; part < 2; part++)
            is_reachable = is_reachable && decoder->scale != 0 &&
                           background_origin(&recipe->background, decoder, type, part).rest == 0;
    }
    levels.scale = is_common ? first->scale : 1;
    /* A whole code is one subtraction, where a fraction is two. */
    for (uint32_t part = 0; is_reachable && part < 2; part++) {
        double code = background_origin(&recipe->background, first, type, part).code;

        levels.taken[part] = is_integer && !dithers ? (rint(code) - first->offset) * first->scale
                                                    : recipe->background.level[part];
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

    return (float)((table[index] + (recipe->background.level[part] - levels->taken[part])) /
                   levels->scale);
}

bool levels_are_bounded(const struct recipe *recipe)
{
    double gain_low = fminf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double gain_high = fmaxf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double weight = largest_weight(recipe);
    double background = largest_background(recipe);
    double pattern = largest_of(recipe, recipe->fixed_pattern.table,
                                2 * (size_t)recipe->contract.output.samples);
    bool is_bounded = recipe->decode.bits > 0;

    for (uint32_t channel = 0; is_bounded && channel < recipe->contract.output.channels;
         channel++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, channel);
        double codes = ldexp(1, (int)recipe->decode.bits) + fabs(decoder->offset);
        double least = fabs(decoder->scale) * weight;
        double most =
            (fabs(decoder->scale) * codes + background) * weight * recipe->resample.length +
            pattern;

        /* min-variance squares the bins before their gain. */
        is_bounded = least * fmin(gain_low, 1) > PLAIN_MAGNITUDE_LOW &&
                     most * fmax(gain_high, 1) < PLAIN_MAGNITUDE_HIGH;
    }
    return is_bounded;
}
