/* From the transform's output to the kept bins, without their fixed pattern. */
#include "daemon/engine/cpu/loops.h"

static void untangle_span(const struct backend_plan *plan, struct planes spectrum,
                          struct bin_span span, struct planes bins)
{
    struct planes twiddles = plan->twiddles;
    size_t points = plan->fft.points;

    for (size_t i = 0; i < span.count; i += LANES) {
        struct halves halves = halves_at(spectrum, points, span.from + i);

        planes_store(bins, span.bin + i,
                     plus(halves.even, times(halves.odd, planes_load(twiddles, span.bin + i))));
    }
}

/* Makes the first `count` bins follow the last. */
static void wrap_around(struct planes spectrum, size_t points, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        planes_store(spectrum, points + i, planes_load(spectrum, i));
}

/* A span's last vector runs over into the next span, which is written later, or the margin. */
struct planes keep_bins(const struct backend_plan *plan, const struct workspace *space)
{
    struct planes spectrum = space->spectrum;

    if (!plan->halved) {
        wrap_around(spectrum, plan->fft.points, plan->spans[1].count);
        return planes_from(spectrum, plan->spans->from);
    }
    wrap_around(spectrum, plan->fft.points, 1);
    for (uint32_t i = 0; i < plan->span_count; i++)
        untangle_span(plan, spectrum, plan->spans[i], space->bins);
    return space->bins;
}

void add_moments(const struct chain *chain, struct planes bins)
{
    size_t cells = stored_plane_floats(chain->plan);
    double *sums = chain->state->pattern_sums;

#pragma GCC ivdep
    for (size_t i = 0; i < cells; i++)
        UNROLLED
    for (uint32_t number = 0; number < PATTERN_SUMS; number++)
        sums[number * cells + i] += pattern_term(number, bins.re[i], bins.im[i]);
}

void choose_pattern(const struct chain *chain, uint32_t lines, bool first)
{
    size_t cells = stored_plane_floats(chain->plan);
    double *sums = chain->state->pattern_sums;
    struct planes pattern = chain->state->pattern;

    for (size_t i = 0; i < chain->plan->bin_count; i++)
        step_choose_run((double[]){sums[i], sums[cells + i], sums[2 * cells + i]}, lines, first,
                        &sums[PATTERN_SUMS * cells + i], &pattern.re[i], &pattern.im[i]);
    memset(sums, 0, PATTERN_SUMS * cells * sizeof *sums);
}

struct planes correct_bins(const struct chain *chain, struct planes bins)
{
    const struct backend_plan *plan = chain->plan;
    struct planes pattern = pattern_of(chain);

    if (pattern.re) {
        struct planes corrected = chain->space->bins;
        size_t count = plan->bin_count;

        for (size_t i = 0; i < count; i += LANES)
            planes_store(corrected, i, minus(planes_load(bins, i), planes_load(pattern, i)));
        bins = corrected;
    }
    for (uint32_t i = 0; i < plan->edge_count; i++) {
        bins.re[plan->edges[i]] *= plan->edge_ratio;
        bins.im[plan->edges[i]] *= plan->edge_ratio;
    }
    return bins;
}
