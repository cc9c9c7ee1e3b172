/* Draws signals that are legal and as hard on float32 arithmetic as can be. */
#include "tests/unit/dsp/draw.h"

#include "common/reference/codes.h"

#include <float.h>
#include <math.h>

enum pattern {
    PATTERN_CONSTANT,
    PATTERN_ALTERNATING,
    PATTERN_SPIKES,
    PATTERN_NOISE,
    PATTERN_RIPPLE, /* a constant with a little noise */
    PATTERN_LINES,  /* constant in a line, with a rare line at the other value */
    PATTERN_BITS,
    PATTERN_COUNT,
};

static double draw_value(struct dice *dice, const struct recipe *recipe)
{
    static const double corners[] = {0, NAN, INFINITY, FLT_MAX, FLT_MIN, 1e-44, 1e-310, DBL_MAX};
    const struct step_decoder *channel = recipe_decoder(recipe, 0);
    double sign = one_in(dice, 2) ? 1 : -1;
    double low;
    double high;

    if (one_in(dice, 5))
        return channel->offset;
    if (format_is_float(recipe->contract.input.format))
        return sign * (one_in(dice, 3) ? corners[roll_between(dice, 0, COUNT_OF(corners) - 1)]
                                       : pow(10, roll_real(dice, -46, 39)));
    reference_code_range(recipe, &low, &high);
    return one_in(dice, 2) ? roll_real(dice, low, high) : sign > 0 ? high : low;
}

static double value_at(struct dice *dice, enum pattern pattern, const double values[2],
                       struct code_place place)
{
    switch (pattern) {
    case PATTERN_ALTERNATING:
        return values[place.sample % 2];
    case PATTERN_SPIKES:
        return values[one_in(dice, 500)];
    case PATTERN_NOISE:
        return values[0] * roll_real(dice, -1, 1);
    case PATTERN_RIPPLE:
        return values[0] * (1 + roll_real(dice, -1e-6, 1e-6));
    case PATTERN_LINES:
        return values[place.line % 7 == 3];
    default:
        return values[0];
    }
}

void draw_extreme_signal(struct dice *dice, const struct recipe *recipe, const struct piece *piece)
{
    const struct geometry *input = &recipe->contract.input;
    enum pattern pattern = roll_between(dice, 0, PATTERN_COUNT - 1);
    const double values[2] = {draw_value(dice, recipe), draw_value(dice, recipe)};
    struct code_place place;

    for (place.line = 0; place.line < piece->skipped + piece->lines; place.line++)
        for (place.channel = 0; place.channel < input->channels; place.channel++)
            for (place.sample = 0; place.sample < input->samples; place.sample++)
                for (place.component = 0; place.component <= input->format.is_complex;
                     place.component++) {
                    double value = value_at(dice, pattern, values, place);
                    uint64_t bits = roll(dice);

                    reference_put_code(
                        input, piece->data, place,
                        pattern == PATTERN_BITS ? bits : reference_code_near(recipe, value, bits));
                }
}
