/* From the transform's output to the power of the kept bins, in float32 wherever that holds it. */
#include "daemon/engine/cpu/loops.h"

/* The least and the largest power in each lane, as bits, among which a NaN is the largest. */
struct extremes {
    words least;
    words most;
};

SHARED_INLINE struct extremes no_extremes(void)
{
    return (struct extremes){~(words){0}, {0}};
}

SHARED_INLINE floats noted(struct extremes *extremes, floats power)
{
    extremes->least = words_min(extremes->least, (words)power);
    extremes->most = words_max(extremes->most, (words)power);
    return power;
}

/* Gives the edge bins their gain. NULL unless the line is ordinary, as struct power_scale has it.
 */
SHARED_INLINE float *finished(const struct backend_plan *plan, struct extremes extremes,
                              float *powers)
{
    const struct power_scale *scale = &plan->power_scale;

    if (any_above(extremes.most, (words)floats_of(MOST_ORDINARY_POWER)) ||
        !any_above(extremes.most, (words)floats_of(scale->least_peak)) ||
        any_above((words)floats_of(scale->least_power), extremes.least))
        return NULL;
    for (uint32_t i = 0; i < plan->edge_count; i++)
        powers[plan->edges[i]] *= plan->edge_ratio * plan->edge_ratio;
    return powers;
}

SHARED_INLINE floats power_at(struct planes bins, struct planes pattern, size_t at)
{
    if (pattern.re)
        return power_of(minus(planes_load(bins, at), planes_load(pattern, at)));
    return power_of(planes_load(bins, at));
}

/* The last vector runs over, into the next span or the margin. */
SHARED_INLINE void span_powers(struct planes bins, struct planes pattern, size_t count, float *to,
                               struct extremes *extremes)
{
    size_t at = 0;

    for (; at + LANES <= count; at += LANES)
        floats_store(to + at, noted(extremes, power_at(bins, pattern, at)));
    if (at < count) {
        floats power = power_at(bins, pattern, at);

        power = floats_select(LANE_NUMBERS < (int32_t)(count - at), power, floats_of(power[0]));
        floats_store(to + at, noted(extremes, power));
    }
}

SHARED_INLINE float *powers_of_spans(const struct chain *chain, struct planes bins,
                                     const struct bin_span *spans, size_t span_count)
{
    struct planes pattern = pattern_of(chain);
    struct extremes extremes = no_extremes();
    float *powers = chain->space->bins.re;

    for (const struct bin_span *span = spans; span < spans + span_count; span++) {
        if (pattern.re)
            span_powers(planes_from(bins, span->from), planes_from(pattern, span->bin), span->count,
                        powers + span->bin, &extremes);
        else
            span_powers(planes_from(bins, span->from), (struct planes){0}, span->count,
                        powers + span->bin, &extremes);
    }
    return finished(chain->plan, extremes, powers);
}

float *powers_of_bins(const struct chain *chain, struct planes bins)
{
    return powers_of_spans(chain, bins, &(struct bin_span){.count = chain->plan->bin_count}, 1);
}

/* Untangles from both ends at once: X[points - k] is the conjugate of even - odd. */
static float *folded_powers(const struct backend_plan *plan, const struct workspace *space)
{
    size_t points = plan->fft.points;
    struct planes spectrum = space->spectrum;
    struct planes twiddles = plan->fold_twiddles;
    struct extremes extremes = no_extremes();
    float *powers = space->bins.re;

    for (size_t k = 0; k <= points / 2; k += LANES) {
        struct halves halves = halves_at(spectrum, points, k);
        struct complexes odd = times(halves.odd, planes_load(twiddles, k));

        floats_store(powers + k, noted(&extremes, power_of(plus(halves.even, odd))));
        floats_store(powers + points - k - (LANES - 1),
                     floats_reverse(noted(&extremes, power_of(minus(halves.even, odd)))));
    }
    return finished(plan, extremes, powers + plan->spans->from);
}

float *powers_of_spectrum(const struct chain *chain)
{
    const struct backend_plan *plan = chain->plan;

    if (plan->folds)
        return folded_powers(plan, chain->space);
    if (plan->halved)
        return powers_of_bins(chain, keep_bins(plan, chain->space));
    return powers_of_spans(chain, chain->space->spectrum, plan->spans, plan->span_count);
}
