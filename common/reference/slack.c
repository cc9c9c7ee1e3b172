/* How far a sound back end's bins may lie from the reference's. */
#include "common/reference/slack.h"

#include <float.h>
#include <math.h>

/* A constant may be taken off as a pair of floats, which hold 48 bits of it. */
#define CONSTANT_ERROR 0x1p-44

/* An alarm ends an engine, so it must not come for one that barely keeps the promise. */
#define NOISY_MARGIN 2
#define ANY_INPUT_MARGIN 4
/* A high-pass may add up many samples in float32, and equal ones are all rounded one way. */
#define HIGHPASS_MARGIN 4

static bool may_overflow(const struct recipe *recipe, const struct slack_terms *terms,
                         const struct step_decoder *channel, double window_sum, double raw)
{
    double scale = fabs(channel->scale);
    double largest_code = (scale > 0 ? raw / scale : FLT_MAX) + fabs(channel->offset);

    return raw * fmax(window_sum, 1) * recipe->transform.size * TRANSFORM_HEADROOM > FLT_MAX ||
           scale > FLT_MAX || (scale > 0 && scale < FLT_MIN) ||
           fabs(channel->offset) > FLT_MAX / 2 || (terms->any_input && largest_code > FLT_MAX / 2);
}

/*
 * Noise keeps roundings from adding up one way, so that errors follow the largest bin, or the
 * noise's level where the steps cancel it. Only a mean's rounding is the same in every sample.
 */
static double noisy_rounding(const struct recipe *recipe, struct window_norms window,
                             struct line_sizes line)
{
    double largest = line.peak + line.amplitude * sqrt(window.squares);
    bool has_mean = recipe->background.kind != BACKGROUND_NONE;

    return NOISY_MARGIN * REFERENCE_TOLERANCE * largest +
           (has_mean ? FLT_EPSILON * line.amplitude * window.sum : 0);
}

static double rounding(const struct recipe *recipe, const struct slack_terms *terms,
                       struct window_norms window, struct line_sizes line)
{
    double worst = REFERENCE_TOLERANCE * line.amplitude * window.sum;

    /* One sample alone is as bad as the worst input. */
    if (terms->any_input || recipe->steps & STEP_BIT(bypass))
        return worst * ANY_INPUT_MARGIN *
               (recipe->background.kind == BACKGROUND_HIGHPASS ? HIGHPASS_MARGIN : 1);
    return terms->is_noisy ? fmin(worst, noisy_rounding(recipe, window, line)) : worst;
}

double reference_slack(const struct recipe *recipe, const struct slack_terms *terms,
                       const struct step_decoder *channel, struct window_norms window,
                       struct line_sizes line)
{
    double scale = fabs(channel->scale);

    if (terms->loudness > 0)
        return REFERENCE_TOLERANCE * terms->loudness;
    if (may_overflow(recipe, terms, channel, window.sum, line.raw))
        return INFINITY;

    double constant = CONSTANT_ERROR * (line.raw + scale * fabs(channel->offset)) * window.sum;
    /* Under FLT_MIN, float32 runs out of digits, and a processor may flush to zero. */
    double underflow = TRANSFORM_HEADROOM * (double)recipe->transform.size * FLT_MIN * (1 + scale) *
                       (1 + window.sum);

    if (recipe->bypass.scale == SCALE_POWER)
        underflow += sqrt((double)FLT_MIN);
    return rounding(recipe, terms, window, line) + constant + underflow;
}
