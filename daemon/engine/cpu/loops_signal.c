/* From samples to the transform's input: window, dispersion and zeros. */
#include "daemon/engine/cpu/butterfly.h"
#include "daemon/engine/cpu/loops.h"

#define DITHER_ROWS 8 /* that share a unit */

enum product {
    HALVED,
    REAL_BY_REAL,
    REAL_BY_COMPLEX,
    COMPLEX_BY_REAL,
    COMPLEX_BY_COMPLEX,
    SWAPPED_BY_REAL,
    SWAPPED_BY_COMPLEX,
};

/* What make the transform's points from `at` on. A real factor stands in both parts. */
struct factors {
    struct complexes signal;
    struct complexes window;
    bool are_complex;
};

SHARED_INLINE struct factors factors_at(enum product product, const float *y, struct planes window,
                                        size_t at)
{
    bool swaps = product == SWAPPED_BY_REAL || product == SWAPPED_BY_COMPLEX;
    struct factors factors = {.are_complex =
                                  product == COMPLEX_BY_COMPLEX || product == SWAPPED_BY_COMPLEX};

    if (product == REAL_BY_REAL)
        factors.signal.re = floats_load(y + at);
    else if (product == REAL_BY_COMPLEX)
        factors.signal.re = factors.signal.im = floats_load(y + at);
    else
        factors.signal = swapped_if(swaps, pairs_load(y + 2 * at));
    if (product != HALVED && product != REAL_BY_COMPLEX && !factors.are_complex)
        window.im = window.re;
    factors.window = planes_load(window, at);
    return factors;
}

SHARED_INLINE struct complexes product_of(struct factors factors)
{
    return factors.are_complex ? times(factors.signal, factors.window)
                               : times_each(factors.signal, factors.window);
}

SHARED_INLINE floats size_of(floats values)
{
    return (floats)((words)values & INT32_MAX);
}

/* Fills `count` rows from point `first` on, where the plan `dithers_twice`. */
SHARED_INLINE void dither_rows(enum product product, const struct backend_plan *plan,
                               const float *y, size_t first, size_t count, float *rows,
                               const float *dither)
{
    size_t columns = plan->fft.columns;
    struct planes window = plan->window;
    floats size = {0};

    for (size_t row = 0; row < count; row++) {
        struct complexes point = product_of(factors_at(product, y, window, first + row * columns));

        size += (size_of(point.re) + size_of(point.im)) * (1.0F / DITHER_ROWS);
    }
    for (size_t row = 0; row < count; row++) {
        struct factors factors = factors_at(product, y, window, first + row * columns);
        struct complexes point = product_of(factors);
        struct complexes noise =
            times_each(row_load(dither + row * ROW_FLOATS),
                       (struct complexes){dither_units(size_of(point.re) + size),
                                          dither_units(size_of(point.im) + size)});

        if (factors.are_complex) {
            noise =
                (struct complexes){product_with(-factors.signal.im, factors.window.im, noise.re),
                                   product_with(factors.signal.re, factors.window.im, noise.im)};
            factors.window.im = factors.window.re;
        }
        point = (struct complexes){product_with(factors.signal.re, factors.window.re, noise.re),
                                   product_with(factors.signal.im, factors.window.im, noise.im)};
        row_store(rows + row * ROW_FLOATS, point);
    }
}

SHARED_INLINE void fill_rows(enum product product, const struct backend_plan *plan, const float *y,
                             const struct workspace *space)
{
    size_t points = divide_up(plan->recipe->resample.length, product == HALVED ? 2 : 1);
    size_t columns = plan->fft.columns;
    struct planes window = plan->window;
    float *row = space->rows;

    if (plan->fft.starts_in_fill) {
        FILL_AND_START(&plan->fft, row, at, product_of(factors_at(product, y, window, at)));
        return;
    }
    for (size_t at = 0; at < points && plan->dithers_twice; at += DITHER_ROWS * columns) {
        size_t count =
            points - at < DITHER_ROWS * columns ? divide_up(points - at, columns) : DITHER_ROWS;

        dither_rows(product, plan, y, at, count, row, plan->dither + (row - space->rows));
        row += count * ROW_FLOATS;
    }
    for (size_t at = 0; at < points && !plan->dithers_twice; at += columns, row += ROW_FLOATS)
        row_store(row, product_of(factors_at(product, y, window, at)));
    clear_rows_from(plan, space, row);
}

void window_signal(const struct backend_plan *plan, const struct workspace *space, const float *y)
{
    const struct recipe *recipe = plan->recipe;
    bool is_real = plan->components == 1;

    if (plan->halved)
        fill_rows(HALVED, plan, y, space);
    else if (is_real && recipe->window.is_complex)
        fill_rows(REAL_BY_COMPLEX, plan, y, space);
    else if (is_real)
        fill_rows(REAL_BY_REAL, plan, y, space);
    else if (plan->swaps && recipe->window.is_complex)
        fill_rows(SWAPPED_BY_COMPLEX, plan, y, space);
    else if (plan->swaps)
        fill_rows(SWAPPED_BY_REAL, plan, y, space);
    else if (recipe->window.is_complex)
        fill_rows(COMPLEX_BY_COMPLEX, plan, y, space);
    else
        fill_rows(COMPLEX_BY_REAL, plan, y, space);
}

void bank_sum_to_rows(const struct chain *chain, const float *sum)
{
    const struct backend_plan *plan = chain->plan;
    floats weight = floats_of(plan->window.re[0]);
    float *rows = chain->space->rows;

    if (!plan->fft.starts_in_fill || plan->swaps || !(plan->halved || plan->components == 2))
        return window_signal(plan, chain->space, sum);
    FILL_AND_START(&plan->fft, rows, at, times_real(pairs_load(sum + 2 * at), weight));
}

void shape_signal(const struct backend_plan *plan, const struct workspace *space)
{
    const struct resample_step *resample = &plan->recipe->resample;
    float *y = space->resampled ? space->resampled : space->samples;

    if (resample->taps)
        resample_signal(plan, space);
    else if (plan->bank.recipe)
        filter_whole_line(plan, space);
    /* For the last row, which may be part signal and part zeros. */
    row_store(y + (size_t)resample->length * plan->components, (struct complexes){0});
    window_signal(plan, space, y);
}
