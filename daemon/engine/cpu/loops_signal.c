/* From samples to the transform's input: resampling, window and dispersion. */
#include "daemon/engine/cpu/loops.h"

/*
 * The taps of a value are neighbours, so each is a column of the quads that start at the first.
 * The last vector reads past the recipe's tables, into their padding or the window's table.
 */
SHARED_INLINE void resample_with(int components, int taps, const struct recipe *recipe,
                                 const float *x, float *y)
{
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    const float *weights = recipe_at(recipe, recipe->resample.weights);
    size_t count = recipe->resample.length;

    for (size_t j = 0; j < count; j += LANES) {
        const void *starts[LANES];
        floats sums[2] = {{0}, {0}};
        floats columns[QUAD];

        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            starts[lane] = x + (ptrdiff_t)first[j + lane] * components;
#pragma GCC unroll 32
        for (int i = 0; i < taps * components; i++) {
            if (i % QUAD == 0)
                quads_transpose(starts, i * sizeof(float), columns);
            sums[i % components] =
                floats_fma(columns[i % QUAD], floats_load(weights + i / components * count + j),
                           sums[i % components]);
        }
        if (components == 1)
            floats_store(y + j, sums[0]);
        else
            pairs_store(y + 2 * j, (struct complexes){sums[0], sums[1]});
    }
}

/* Repeats the ends of `samples` into its margins first. */
SHARED_INLINE void resample(int components, const struct backend_plan *plan,
                            const struct workspace *space)
{
    const struct recipe *recipe = plan->recipe;
    float *x = space->samples;
    float *last = x + plan->line_floats - components;

    for (ptrdiff_t tap = 1; tap <= recipe->resample.taps; tap++) {
        memcpy(x - tap * components, x, components * sizeof(float));
        memcpy(last + tap * components, last, components * sizeof(float));
    }
    if (recipe->resample.taps == 2)
        resample_with(components, 2, recipe, x, space->resampled);
    else if (recipe->resample.taps == 4)
        resample_with(components, 4, recipe, x, space->resampled);
    else
        resample_with(components, 16, recipe, x, space->resampled);
}

enum product {
    HALVED,
    REAL_BY_REAL,
    REAL_BY_COMPLEX,
    COMPLEX_BY_REAL,
    COMPLEX_BY_COMPLEX,
};

/* The transform's points from `at` on. */
SHARED_INLINE struct complexes windowed(enum product product, const float *y, struct planes window,
                                        size_t at)
{
    switch (product) {
    case HALVED:
        return times_each(pairs_load(y + 2 * at), planes_load(window, at));
    case REAL_BY_REAL:
        return (struct complexes){floats_load(y + at) * floats_load(window.re + at), {0}};
    case REAL_BY_COMPLEX:
        return times_real(planes_load(window, at), floats_load(y + at));
    case COMPLEX_BY_REAL:
        return times_real(pairs_load(y + 2 * at), floats_load(window.re + at));
    default:
        return times(pairs_load(y + 2 * at), planes_load(window, at));
    }
}

SHARED_INLINE void fill_rows(enum product product, const struct backend_plan *plan, const float *y,
                             const struct workspace *space)
{
    size_t points = divide_up(plan->recipe->resample.length, product == HALVED ? 2 : 1);
    size_t columns = plan->fft.columns;
    struct planes window = plan->window;
    float *row = space->rows;

    for (size_t at = 0; at < points; at += columns, row += ROW_FLOATS)
        row_store(row, windowed(product, y, window, at));
    clear_rows_from(plan, space, row);
}

void shape_signal(const struct backend_plan *plan, const struct workspace *space)
{
    const struct recipe *recipe = plan->recipe;
    bool is_real = plan->components == 1;
    float *y = recipe->resample.taps ? space->resampled : space->samples;

    if (recipe->resample.taps && is_real)
        resample(1, plan, space);
    else if (recipe->resample.taps)
        resample(2, plan, space);
    /* For the last row, which may be part signal and part zeros. */
    row_store(y + (size_t)recipe->resample.length * plan->components, (struct complexes){0});
    if (plan->halved)
        fill_rows(HALVED, plan, y, space);
    else if (is_real && recipe->window.is_complex)
        fill_rows(REAL_BY_COMPLEX, plan, y, space);
    else if (is_real)
        fill_rows(REAL_BY_REAL, plan, y, space);
    else if (recipe->window.is_complex)
        fill_rows(COMPLEX_BY_COMPLEX, plan, y, space);
    else
        fill_rows(COMPLEX_BY_REAL, plan, y, space);
}
