/* How large the values of a recipe can become. */
#include "common/recipe/extremes.h"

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

double recipe_largest_weight(const struct recipe *recipe)
{
    return largest_of(recipe, recipe->window.table,
                      (size_t)recipe->resample.length * (recipe->window.is_complex ? 2 : 1));
}

double recipe_largest_background(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint32_t rows = recipe->background.rows;
    double level = 0;

    for (uint32_t row = 0; row < rows; row++)
        level = fmax(level, fabs(recipe_background_level(recipe, row, 0)) +
                                fabs(recipe_background_level(recipe, row, 1)));
    return level + largest_of(recipe, recipe->background.table,
                              (size_t)rows * contract->length *
                                  (contract->input.format.is_complex ? 2 : 1));
}

/* At most 1. A gain of 0 loses no digits. */
static double least_weighting(const struct recipe *recipe)
{
    const float *gains = recipe_at(recipe, recipe->weighting.gains);
    float least = 1;

    for (uint32_t bin = 0; bin < recipe->frame_stage.bins; bin++)
        least = gains[bin] == 0 ? least : fminf(least, fabsf(gains[bin]));
    return least;
}

bool recipe_is_bounded(const struct recipe *recipe)
{
    double gain_low = fminf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double gain_high = fmaxf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double weight = recipe_largest_weight(recipe);
    double background = recipe_largest_background(recipe);
    double pattern =
        largest_of(recipe, recipe->fixed_pattern.table, 2 * (size_t)recipe->frame_stage.bins);
    bool is_bounded = recipe->decode.bits > 0;

    if (recipe->weighting.gains) {
        gain_low *= least_weighting(recipe);
        gain_high *= fmax(largest_of(recipe, recipe->weighting.gains, recipe->frame_stage.bins), 1);
    }
    if (recipe->line_fft.size) {
        double line_weight =
            largest_of(recipe, recipe->line_fft.weights, recipe->contract.kept.lines);

        gain_low *= fmin(line_weight, 1);
        gain_high *= fmax(line_weight * recipe->contract.kept.lines, 1);
    }
    if (recipe->channel_fft.size) {
        gain_low *= recipe->channel_fft.gain;
        gain_high *= recipe->frame_stage.channels;
    }

    for (uint32_t channel = 0; is_bounded && channel < recipe->frame_stage.channels; channel++) {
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
