/* Multiplies each bin by a gain of its own: an ear's, an integral's or a table's. */
#include "common/steps/weighting.h"

#include <math.h>

/* IEC 61672-1, annex E: the poles, and the frequency at which the gain is 1. */
#define LOW_POLE_HZ 20.598997
#define HIGH_POLE_HZ 12194.217
#define FIRST_A_POLE_HZ 107.65265
#define SECOND_A_POLE_HZ 737.86223
#define REFERENCE_HZ 1000

/* clang-format off */
static const struct choice weightings[] = {
    [WEIGHTING_NONE] = {.name = "none"}, [WEIGHTING_A] = {.name = "a"}, [WEIGHTING_C] = {.name = "c"},
    [WEIGHTING_VELOCITY] = {.name = "velocity"}, [WEIGHTING_DISPLACEMENT] = {.name = "displacement"},
    [WEIGHTING_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -LARGEST_FACTOR, LARGEST_FACTOR,
                         .has_no_set_length = true},
    {0}};

const struct key weighting_keys[] = {
    {STEP_KEY("weighting", weighting, method), METHOD(weightings), .preset = "none",
     .help = "A gain for each bin: IEC 61672's, or what turns an acceleration into a velocity or a "
             "displacement"},
    {0}};
/* clang-format on */

static double ear_response(enum weighting kind, double hz)
{
    double high_pass = hz / hypot(hz, LOW_POLE_HZ);
    double response = high_pass * high_pass / (hz * hz + HIGH_POLE_HZ * HIGH_POLE_HZ);

    if (kind == WEIGHTING_C)
        return response;
    return response * hz / hypot(hz, FIRST_A_POLE_HZ) * hz / hypot(hz, SECOND_A_POLE_HZ);
}

static double gain_at(enum weighting kind, double hz)
{
    if (kind == WEIGHTING_A || kind == WEIGHTING_C)
        return ear_response(kind, hz) / ear_response(kind, REFERENCE_HZ);
    return pow(2 * M_PI * hz, kind == WEIGHTING_VELOCITY ? -1 : -2);
}

static int fill_gains(enum weighting kind, struct weighting_step *step, struct compilation *c)
{
    const struct axis *axis = &c->shape.axis;

    if (step_need_hz(c, "weighting", weightings[kind].name) < 0)
        return -EINVAL;

    float *gains = step_table(c, &step->gains, c->shape.values, sizeof *gains);

    for (uint32_t i = 0; gains && i < c->shape.values; i++) {
        double hz = fabs(axis_position(axis, i));
        double gain = hz <= ON_AN_EDGE * axis->step ? 0 : gain_at(kind, hz);

        if (gain > LARGEST_FACTOR)
            return step_refuse(
                c, "weighting",
                "weighting = %s has a gain of %g at %g Hz, and the limit is %g; leave "
                "that bin out with 'span'",
                weightings[kind].name, gain, hz, LARGEST_FACTOR);
        gains[i] = (float)gain;
    }
    return 0;
}

int weighting_compile(const struct weighting_settings *settings, struct weighting_step *step,
                      struct compilation *c)
{
    const struct method *method = &settings->method;

    if (method->kind == WEIGHTING_NONE)
        return STEP_IDLE;
    if (c->ratio)
        return step_refuse(c, "weighting", "%s is a plain ratio, which takes no weighting",
                           c->ratio);

    int result = method->kind == WEIGHTING_TABLE
                     ? step_bins_table(c, "weighting", &step->gains, &method->numbers, false)
                     : fill_gains(method->kind, step, c);

    return result < 0 ? result : STEP_ACTIVE;
}
