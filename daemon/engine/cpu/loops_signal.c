/* From samples to the transform's input: window, dispersion and zeros. */
#include "daemon/engine/cpu/butterfly.h"
#include "daemon/engine/cpu/loops.h"

enum product {
    HALVED,
    REAL_BY_REAL,
    REAL_BY_COMPLEX,
    COMPLEX_BY_REAL,
    COMPLEX_BY_COMPLEX,
    SWAPPED_BY_REAL,
    SWAPPED_BY_COMPLEX,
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
    case SWAPPED_BY_REAL:
        return times_real(swapped_if(product == SWAPPED_BY_REAL, pairs_load(y + 2 * at)),
                          floats_load(window.re + at));
    default:
        return times(swapped_if(product == SWAPPED_BY_COMPLEX, pairs_load(y + 2 * at)),
                     planes_load(window, at));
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
        FILL_AND_START(&plan->fft, row, at, windowed(product, y, window, at));
        return;
    }
    for (size_t at = 0; at < points; at += columns, row += ROW_FLOATS)
        row_store(row, windowed(product, y, window, at));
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

void shape_signal(const struct backend_plan *plan, const struct workspace *space)
{
    const struct resample_step *resample = &plan->recipe->resample;
    float *y = resample->taps ? space->resampled : space->samples;

    if (resample->taps)
        resample_signal(plan, space);
    /* For the last row, which may be part signal and part zeros. */
    row_store(y + (size_t)resample->length * plan->components, (struct complexes){0});
    window_signal(plan, space, y);
}
