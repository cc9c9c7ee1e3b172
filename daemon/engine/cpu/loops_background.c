/* Takes the background from a line: its level from the codes, and the rest from the floats. */
#include "daemon/engine/cpu/loops.h"

#define BALANCE_SPACING 256
#define GOLDEN_RATIO_BITS 0x9e3779b9U

/* Of the floats with even and with odd numbers. */
static void sum_samples(const float *x, size_t count, double sums[2])
{
    doubles partial = {0};
    size_t i = 0;

    for (; i + WIDE_LANES <= count; i += WIDE_LANES)
        partial += doubles_of(x + i);
    for (int lane = 0; lane < WIDE_LANES; lane++)
        sums[lane % 2] += partial[lane];
    for (; i < count; i++)
        sums[i % 2] += x[i];
}

/*
 * Samples of like size are all rounded the same way when an origin with a fraction is taken off. In
 * a long line of noise, that adds up to an error in bin 0. So this takes the excess from a few
 * scattered samples, where it is large enough to survive rounding, and spreads over all bins.
 */
static void balance(const struct chain *chain, const struct origin *mean,
                    const struct origin *origin)
{
    size_t components = chain->plan->components;
    size_t length = chain->plan->recipe->contract.length;
    size_t places = length / BALANCE_SPACING;
    float *x = chain->space->samples;
    double sums[2] = {0};

    sum_samples(x, length * components, sums);
    for (size_t c = 0; c < components; c++) {
        double codes =
            (mean->code[c] - origin->code[c]) + (mean->fraction[c] - origin->fraction[c]);
        double sum =
            (components == 1 ? sums[0] + sums[1] : sums[c]) + chain->plan->background_sums[c];
        float share = (float)((sum - codes * chain->channel->decoder->scale * (double)length) /
                              (double)places);
        uint32_t scatter = 0;

        for (size_t place = 0; isfinite(share) && place < places; place++) {
            scatter = (scatter ^ scatter >> 16) * GOLDEN_RATIO_BITS + 1;
            x[(place * BALANCE_SPACING + (scatter >> 16) % BALANCE_SPACING) * components + c] -=
                share;
        }
    }
}

/* A whole or half code is taken off exactly. */
static bool needs_balance(const struct chain *chain, const struct origin *origin)
{
    enum background kind = chain->plan->recipe->background.kind;

    return chain->plan->recipe->contract.length >= LEAST_BALANCED_LENGTH &&
           kind != BACKGROUND_FRAME_MEAN &&
           (fmod(origin->code[0] + origin->fraction[0], 0.5) != 0 ||
            fmod(origin->code[1] + origin->fraction[1], 0.5) != 0);
}

/* `mean` holds the origin where that is the line's own. */
static struct level level_of(const struct chain *chain, const void *codes, struct origin *mean)
{
    switch (chain->plan->recipe->background.kind) {
    case BACKGROUND_LINE_MEAN:
        mean_of_codes(chain, codes, mean);
        return (struct level){mean, NULL};
    case BACKGROUND_FRAME_MEAN:
        return (struct level){&chain->state->origin, chain->state->frame_mean};
    default:
        return (struct level){&chain->channel->origin, chain->plan->background};
    }
}

static void subtract_level(const struct chain *chain, const void *codes)
{
    const struct backend_plan *plan = chain->plan;
    const float *rest = chain->channel->level_rest;
    bool has_rest = rest[0] != 0 || rest[1] != 0;
    struct origin mean;
    struct level level = level_of(chain, codes, &mean);
    bool balances = needs_balance(chain, level.origin);

    if (plan->windows_codes && !has_rest && !balances)
        return short_codes_to_rows(chain, codes, &level);
    decode_codes(chain, codes, &level);
    if (balances) {
        if (level.origin != &mean)
            mean_of_codes(chain, codes, &mean);
        balance(chain, &mean, level.origin);
    }
    for (size_t i = 0; has_rest && i < plan->line_floats; i++)
        chain->space->samples[i] -= rest[i % 2];
    shape_signal(plan, chain->space);
}

void prepare_signal(const struct chain *chain, const void *codes)
{
    if (chain->plan->windows_packed)
        return packed_codes_to_rows(chain, codes);
    if (chain->channel->is_signal)
        return window_signal(chain->plan, chain->space, codes);
    if (chain->plan->recipe->background.kind != BACKGROUND_HIGHPASS)
        return subtract_level(chain, codes);
    highpass_codes(chain, codes);
    shape_signal(chain->plan, chain->space);
}
