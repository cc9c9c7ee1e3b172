/* From the transform's output to powers or results in one pass, wherever float32 holds them. */
#include "daemon/engine/cpu/loops.h"

/* Turns powers into values, and notes what is needed to tell whether the line was ordinary. */
struct scaler {
    bool takes_root; /* which gives magnitudes, and takes little time beside the rest */
    bool watches;
    struct power_scale gain;
    /* The least and the largest power in each lane, as bits, among which a NaN is the largest. */
    words least;
    words most;
};

SHARED_INLINE floats values_of(struct scaler *scaler, floats power)
{
    if (scaler->watches && !scaler->takes_root)
        scaler->least = words_min(scaler->least, (words)power);
    if (scaler->watches)
        scaler->most = words_max(scaler->most, (words)power);
    return scaler->takes_root ? floats_sqrt(power) * scaler->gain.gain : power;
}

SHARED_INLINE bool was_ordinary(const struct scaler *scaler)
{
    return !any_above(scaler->most, (words)floats_of(MOST_ORDINARY_POWER)) &&
           any_above(scaler->most, (words)floats_of(scaler->gain.least_peak)) &&
           !any_above((words)floats_of(scaler->gain.least_power), scaler->least);
}

SHARED_INLINE floats power_at(struct planes bins, struct planes pattern, size_t at)
{
    if (pattern.re)
        return power_of(minus(planes_load(bins, at), planes_load(pattern, at)));
    return power_of(planes_load(bins, at));
}

SHARED_INLINE void scale_span(struct scaler *scaler, struct planes bins, struct planes pattern,
                              size_t count, float *to)
{
    size_t at = 0;

    for (; at + LANES <= count; at += LANES)
        floats_store(to + at, values_of(scaler, power_at(bins, pattern, at)));
    if (at < count) {
        floats power = power_at(bins, pattern, at);

        power = floats_select(LANE_NUMBERS < (int32_t)(count - at), power, floats_of(power[0]));
        floats_store_some(to + at, values_of(scaler, power), count - at);
    }
}

/* Where a kept bin is among those that `spans` describe. */
static size_t place_of(const struct bin_span *spans, uint32_t bin)
{
    while (bin >= spans->bin + spans->count)
        spans++;
    return spans->from + bin - spans->bin;
}

/* `to` may be bins.re, if one span holds them all. */
SHARED_INLINE void scale_spans(struct scaler *scaler, const struct chain *chain, struct planes bins,
                               const struct bin_span *spans, size_t span_count, float *to)
{
    const struct backend_plan *plan = chain->plan;
    struct planes pattern = pattern_of(chain);
    floats edges = {0};

    for (uint32_t i = 0; i < plan->edge_count; i++)
        edges[i] = power_at(planes_from(bins, place_of(spans, plan->edges[i])),
                            pattern.re ? planes_from(pattern, plan->edges[i]) : pattern, 0)[0];
    for (const struct bin_span *span = spans; span < spans + span_count; span++) {
        if (pattern.re)
            scale_span(scaler, planes_from(bins, span->from), planes_from(pattern, span->bin),
                       span->count, to + span->bin);
        else
            scale_span(scaler, planes_from(bins, span->from), (struct planes){0}, span->count,
                       to + span->bin);
    }
    for (uint32_t i = 0; i < plan->edge_count; i++)
        to[plan->edges[i]] =
            values_of(scaler, floats_of(edges[i] * plan->edge_ratio * plan->edge_ratio))[0];
}

/*
 * Untangles a real signal's bins from both ends at once: X[points - k] is the conjugate of even -
 * odd. It writes all from bin 0 on, but bin `points` only if that is kept.
 */
SHARED_INLINE void scale_folded(struct scaler *scaler, const struct backend_plan *plan,
                                struct planes spectrum, float *to)
{
    size_t points = plan->fft.points;
    struct planes twiddles = plan->fold_twiddles;
    floats ends = folded_ends(plan, spectrum);

    struct halves halves = halves_at(spectrum, points, 1);
    struct complexes even = halves.even;
    struct complexes odd = times(halves.odd, planes_load(twiddles, 0));

    /* A turn starts the next two, which are long in coming. The last ones read the margins. */
    halves = halves_at(spectrum, points, 1 + LANES);
    for (size_t k = 1; k <= points / 2; k += LANES) {
        floats low = power_of(plus(even, odd));
        floats high = power_of(minus(even, odd));

        even = halves.even;
        odd = times(halves.odd, planes_load(twiddles, k - 1 + LANES));
        halves = halves_at(spectrum, points, k + 2 * (size_t)LANES);
        floats_store(to + k, values_of(scaler, low));
        reversed_store(to + points - k - (LANES - 1), values_of(scaler, high));
    }
    ends = values_of(scaler, ends * ends);
    to[0] = ends[0];
    if (plan->spans->from + plan->bin_count > points)
        to[points] = ends[1];
}

/* Returns the kept bins' values: at `to` where it can put them there, else in `bins`. Or NULL. */
SHARED_INLINE float *scale_line_as(bool takes_root, bool watches, const struct chain *chain,
                                   struct planes stored, float *to)
{
    const struct backend_plan *plan = chain->plan;
    const struct workspace *space = chain->space;
    struct scaler scaler = {takes_root, watches, plan->power_scale, ~(words){0}, {0}};

    if (plan->folds) {
        if (plan->spans->from > 0 || plan->bin_count < plan->fft.points)
            to = space->bins.re;
        scale_folded(&scaler, plan, space->spectrum, to);
        to += plan->spans->from;
    } else {
        struct planes kept = stored.re || !plan->halved ? stored : keep_bins(plan, space);
        const struct bin_span all = {.count = plan->bin_count};

        scale_spans(&scaler, chain, kept.re ? kept : space->spectrum, kept.re ? &all : plan->spans,
                    kept.re ? 1 : plan->span_count, to);
    }
    return !watches || was_ordinary(&scaler) ? to : NULL;
}

SHARED_INLINE float *scale_line(bool takes_root, const struct chain *chain, struct planes stored,
                                float *to)
{
    if (chain->plan->power_scale.least_peak == INFINITY)
        return NULL;
    return chain->plan->power_scale.is_sure ? scale_line_as(takes_root, false, chain, stored, to)
                                            : scale_line_as(takes_root, true, chain, stored, to);
}

float *ordinary_powers(const struct chain *chain, struct planes stored)
{
    return scale_line(false, chain, stored, chain->space->bins.re);
}

bool write_ordinary(const struct chain *chain, struct planes stored, void *to)
{
    const struct backend_plan *plan = chain->plan;
    bool is_weighted = plan->recipe->weighting.gains;

    if (plan->recipe->scale.kind != SCALE_MAGNITUDE) {
        bool is_possible = !is_weighted || plan->power_scale.takes_weights;
        float *powers = is_possible ? ordinary_powers(chain, stored) : NULL;

        if (powers && is_weighted)
            weight_powers(plan, powers);
        if (powers)
            write_powers(chain, powers, to);
        return powers;
    }

    float *values = scale_line(true, chain, stored, is_encoded(plan) ? chain->space->bins.re : to);

    if (values && is_weighted)
        weight_magnitudes(plan, values);
    if (values && values != to)
        encode_values(plan, values, to);
    return values;
}
