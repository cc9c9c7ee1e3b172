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

/* The sums stay in registers from line to line. */
void add_moments(const struct chain *chain, struct planes first, size_t lines)
{
    size_t cells = stored_plane_floats(chain->plan);
    size_t count = chain->plan->bin_count;
    double *sums = chain->state->pattern_sums;

    for (size_t i = 0; i < count; i += LANES) {
        doubles moments[2][PATTERN_SUMS];

        UNROLLED
        for (size_t n = 0; n < 2 * (size_t)PATTERN_SUMS; n++)
            moments[n % 2][n / 2] =
                (doubles)floats_load(sums + n / 2 * cells + i + n % 2 * WIDE_LANES);
        for (size_t at = i; at < i + 2 * cells * lines; at += 2 * cells) {
            UNROLLED
            for (size_t half = 0; half < 2; half++) {
                doubles re = doubles_of(first.re + at + half * WIDE_LANES);
                doubles im = doubles_of(first.im + at + half * WIDE_LANES);

                moments[half][0] += re;
                moments[half][1] += im;
                moments[half][2] += re * re + im * im;
            }
        }
        UNROLLED
        for (size_t n = 0; n < 2 * (size_t)PATTERN_SUMS; n++)
            floats_store(sums + n / 2 * cells + i + n % 2 * WIDE_LANES,
                         (floats)moments[n % 2][n / 2]);
    }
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
