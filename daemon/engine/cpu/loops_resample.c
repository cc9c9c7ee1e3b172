/* Reads a line at new positions. */
#include "daemon/engine/cpu/loops.h"

#define MOST_TAPS 16
#define CHAIN_TAPS 4 /* in one sum, each step of which waits for the last */

/*
 * The taps of a value are neighbours, so each is a column of the quads that start at the first.
 * The last vector reads past the recipe's tables, into their padding or the window's table.
 */
SHARED_INLINE void gather_taps(int components, int taps, bool dithers,
                               const struct backend_plan *plan, const float *x, float *y)
{
    const struct recipe *recipe = plan->recipe;
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    const float *weights = recipe_at(recipe, recipe->resample.weights);
    size_t count = recipe->resample.length;

    for (size_t j = 0; j < count; j += LANES) {
        const void *starts[LANES];
        floats sums[2] = {{0}, {0}};
        struct wide_sum wide[2] = {0};
        floats columns[QUAD];

        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            starts[lane] = x + (ptrdiff_t)first[j + lane] * components;
#pragma GCC unroll 32
        for (int i = 0; i < taps * components; i++) {
            if (i % QUAD == 0)
                quads_transpose(starts, i * sizeof(float), columns);

            const float *weight = weights + i / components * count + j;

            if (dithers)
                wide_sum_add(&wide[i % components], (const float *)&columns[i % QUAD], weight);
            else
                sums[i % components] =
                    floats_fma(columns[i % QUAD], floats_load(weight), sums[i % components]);
        }
        UNROLLED
        for (int i = 0; dithers && i < components; i++)
            sums[i] = wide_sum_dithered(&wide[i], floats_load(plan->tap_dither + i * count + j));
        if (components == 1)
            floats_store(y + j, sums[0]);
        else
            pairs_store(y + 2 * j, (struct complexes){sums[0], sums[1]});
    }
}

SHARED_INLINE void gather(int components, bool dithers, const struct backend_plan *plan,
                          const float *x, float *y)
{
    if (plan->recipe->resample.taps == 2)
        gather_taps(components, 2, dithers, plan, x, y);
    else if (plan->recipe->resample.taps == 4)
        gather_taps(components, 4, dithers, plan, x, y);
    else
        gather_taps(components, MOST_TAPS, dithers, plan, x, y);
}

/* No band has fewer diagonals than `least`. */
SHARED_INLINE void multiply_bands(size_t least, const struct backend_plan *plan, const float *x,
                                  float *y)
{
    const struct band *end = plan->bands.items + plan->bands.count;
    const float *weights = plan->bands.weights;
    size_t step = plan->components;

    for (const struct band *band = plan->bands.items; band < end; band++, y += LANES) {
        const float *from = x + band->first;
        floats sums[MOST_TAPS / CHAIN_TAPS];

        UNROLLED
        for (size_t i = 0; i < least; i++) {
            floats a = floats_load(from + i * step);
            floats b = floats_load(weights + i * LANES);

            sums[i / CHAIN_TAPS] = i % CHAIN_TAPS ? floats_fma(a, b, sums[i / CHAIN_TAPS]) : a * b;
        }

        floats sum = least == MOST_TAPS ? (sums[0] + sums[1]) + (sums[2] + sums[3]) : sums[0];

        for (size_t i = least; i < band->diagonals; i++)
            sum = floats_fma(floats_load(from + i * step), floats_load(weights + i * LANES), sum);
        weights += (size_t)band->diagonals * LANES;
        floats_store(y, sum);
    }
}

static void multiply_bands_dithered(const struct backend_plan *plan, const float *x, float *y)
{
    const float *weights = plan->bands.weights;

    for (size_t at = 0; at < plan->bands.count * LANES; at += LANES) {
        struct band band = plan->bands.items[at / LANES];
        struct wide_sum sum = {0};

        for (size_t i = 0; i < band.diagonals; i++, weights += LANES)
            wide_sum_add(&sum, x + band.first + i * plan->components, weights);
        floats_store(y + at, wide_sum_dithered(&sum, floats_load(plan->tap_dither + at)));
    }
}

static void resample_dithered(const struct backend_plan *plan, const float *x, float *y)
{
    if (plan->bands.count)
        multiply_bands_dithered(plan, x, y);
    else if (plan->components == 1)
        gather(1, true, plan, x, y);
    else
        gather(2, true, plan, x, y);
}

/* Fills a margin with one sample. */
static void repeat_sample(const float *sample, size_t components, float *margin)
{
    floats repeated = floats_select(LANE_NUMBERS % 2 == 0, floats_of(sample[0]),
                                    floats_of(sample[components - 1]));

    for (size_t i = 0; i < ARRAY_MARGIN; i += LANES)
        floats_store(margin + i, repeated);
}

void resample_signal(const struct backend_plan *plan, const struct workspace *space)
{
    float *x = space->samples;
    float *end = x + plan->line_floats;

    repeat_sample(x, plan->components, x - ARRAY_MARGIN);
    repeat_sample(end - plan->components, plan->components, end);
    if (plan->tap_dither)
        resample_dithered(plan, x, space->resampled);
    else if (plan->bands.count && plan->recipe->resample.taps == 2)
        multiply_bands(2, plan, x, space->resampled);
    else if (plan->bands.count && plan->recipe->resample.taps == 4)
        multiply_bands(4, plan, x, space->resampled);
    else if (plan->bands.count)
        multiply_bands(MOST_TAPS, plan, x, space->resampled);
    else if (plan->components == 1)
        gather(1, false, plan, x, space->resampled);
    else
        gather(2, false, plan, x, space->resampled);
}
