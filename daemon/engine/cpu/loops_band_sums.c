/* Takes each channel of a line to its bands while its spectrum is in cache. */
#include "daemon/engine/cpu/frame_loops.h"

/* So many are summed in float32: each lane of two sums takes STRETCH_LINES. */
#define STRETCH_VECTORS (2 * (size_t)STRETCH_LINES)

SHARED_INLINE float lanes_total(floats values)
{
    UNROLLED
    for (int width = LANES / 2; width > 0; width /= 2)
        values += floats_pick(values, values, LANE_NUMBERS ^ width);
    return values[0];
}

SHARED_INLINE float weighted_sum(const float *powers, const float *weights, size_t vectors)
{
    floats sums[2] = {0};
    size_t at = 0;

    for (; at + LANES < vectors * LANES; at += 2 * (size_t)LANES) {
        sums[0] = floats_fma(floats_load(powers + at), floats_load(weights + at), sums[0]);
        sums[1] = floats_fma(floats_load(powers + at + LANES), floats_load(weights + at + LANES),
                             sums[1]);
    }
    if (at < vectors * LANES)
        sums[0] = floats_fma(floats_load(powers + at), floats_load(weights + at), sums[0]);
    return lanes_total(sums[0] + sums[1]);
}

static void sum_bands(const struct band_sums *sums, size_t count, const float *powers, double *to)
{
    const float *weights = sums->weights;

    for (const struct band_sum *band = sums->items; band < sums->items + count; band++) {
        double total = 0;

        for (size_t done = 0; done < band->vectors; done += STRETCH_VECTORS)
            total += weighted_sum(powers + band->first + done * LANES, weights + done * LANES,
                                  min_u64(band->vectors - done, STRETCH_VECTORS));
        weights += (size_t)band->vectors * LANES;
        *to++ = total * band->gain;
    }
}

static void band_spectrum(const struct chain *chain, struct planes stored, uint32_t channel)
{
    const struct backend_plan *plan = chain->plan;
    const struct recipe *recipe = plan->frames.recipe;
    const struct frame_space *space = &chain->space->frames;
    double *to = space->banded + (size_t)channel * recipe->bands.count;
    float *powers = ordinary_powers(chain, stored);

    if (powers) {
        /* A weight of 0 would not hide a NaN that lies past the line. */
        floats_store(powers + plan->bin_count, (floats){0});
        return sum_bands(&plan->frames.band_sums, recipe->bands.count, powers, to);
    }
    write_bins(chain, correct_bins(chain, stored.re ? stored : keep_bins(plan, chain->space)),
               space->wide[0]);
    join_bands(recipe, &(struct line_values){.roots = space->wide[0]}, 0, recipe->bands.count, to);
}

void walk_bands(struct walk *walk)
{
    walk_spectra(walk, 0, band_spectrum);
}
