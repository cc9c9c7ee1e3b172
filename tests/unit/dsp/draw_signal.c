/* Draws signals that the promised accuracy holds for. */
#include "tests/unit/dsp/draw.h"

#include "common/reference/codes.h"
#include "common/reference/fft.h"

#include <math.h>

#define LEAST_SWING 1e-6 /* of a signal, against the constant under it */
#define MOST_DECADES 30  /* of a sample, up or down from 1 */
#define MOST_POWER_DECADES 15
#define SILENT_PERIOD 5

/* In codes. */
struct level {
    double centre;
    double amplitude;
    uint32_t weak_channel;
    double weak_amplitude;
    bool has_silent_lines;
};

static void draw_line(struct dice *dice, const struct recipe *recipe, void *data, uint64_t line,
                      const struct level *level)
{
    const struct geometry *input = &recipe->contract.input;

    for (struct code_place place = {.line = line}; place.channel < input->channels;
         place.channel++) {
        double complex turn = cexp(I * roll_real(dice, -M_PI, M_PI));
        double complex tone = 0.4;
        double amplitude =
            place.channel == level->weak_channel ? level->weak_amplitude : level->amplitude;

        if (level->has_silent_lines && line % SILENT_PERIOD == 1)
            amplitude = 0;
        for (place.sample = 0; place.sample < input->samples;
             place.sample++, tone = reference_times(tone, turn))
            for (place.component = 0; place.component <= input->format.is_complex;
                 place.component++) {
                double wave = place.component ? cimag(tone) : creal(tone);
                double value = reference_source_sample(
                    recipe, level->centre + amplitude * (wave + roll_real(dice, -0.7, 0.7)));

                reference_put_code(input, data, place,
                                   reference_code_near(recipe, value, roll(dice)));
            }
    }
}

/* By how many powers of ten a signal may differ from 1. Tables and offsets fit only a usual one. */
static double free_decades(const struct recipe *recipe)
{
    const struct step_decoder *channel = recipe_decoder(recipe, 0);

    if (!format_is_float(recipe->contract.input.format) || channel->offset != 0 ||
        fabs(log10(fabs(channel->scale))) > 1 || recipe->background.table ||
        recipe->fixed_pattern.table)
        return 0;
    return recipe->bypass.scale == SCALE_POWER ? MOST_POWER_DECADES : MOST_DECADES;
}

/* Ratios and products meet a channel that is weak or silent, and silent lines. */
static void draw_weakness(struct dice *dice, const struct recipe *recipe, struct level *level)
{
    uint32_t channels = recipe->frame_stage.channels;
    double decades = free_decades(recipe);

    level->has_silent_lines = one_in(dice, 5);
    if (channels == 1 || one_in(dice, 2))
        return;
    level->weak_channel = recipe_decoder(recipe, roll_between(dice, 0, channels - 1))->channel;
    if (!one_in(dice, 4))
        level->weak_amplitude = decades
                                    ? pow(10, roll_real(dice, -decades, log10(level->amplitude)))
                                    : fmin(level->amplitude, 2);
}

static struct level draw_level(struct dice *dice, const struct recipe *recipe)
{
    const struct step_decoder *channel = recipe_decoder(recipe, 0);
    struct level level = {channel->offset, roll_real(dice, 3, 30), .weak_channel = UINT32_MAX};
    bool is_float = format_is_float(recipe->contract.input.format);
    double decades = free_decades(recipe);
    double low = -1e6;
    double high = 1e6;

    if (!is_float)
        reference_code_range(recipe, &low, &high);
    if (recipe->background.kind != BACKGROUND_NONE && !one_in(dice, 3)) {
        level.centre = recipe->background.kind == BACKGROUND_TABLE
                           ? level.centre + recipe_background_level(recipe, 0, 0) / channel->scale
                           : roll_real(dice, low, high);
        level.amplitude = fmax(level.amplitude, LEAST_SWING * fabs(level.centre));
    } else if (!is_float && !one_in(dice, 4)) {
        level.centre = (low + high) / 2;
        level.amplitude = (high - low) / 2;
    } else if (decades && one_in(dice, 2)) {
        /* Mostly near the ends, where squares leave float32. */
        level.amplitude = pow(10, decades * cbrt(roll_real(dice, -1, 1)));
    }
    if (recipe->background.kind == BACKGROUND_NONE &&
        (recipe->average.statistic != STATISTIC_POWER || recipe->average.mode == AVERAGE_MIN))
        draw_weakness(dice, recipe, &level);
    return level;
}

void draw_signal(struct dice *dice, const struct recipe *recipe, const struct piece *pieces,
                 uint32_t count)
{
    struct level level = draw_level(dice, recipe);

    for (const struct piece *piece = pieces; piece < pieces + count; piece++)
        for (uint64_t line = 0; line < piece->lines; line++)
            draw_line(dice, recipe, piece->data, piece->skipped + line, &level);
}
