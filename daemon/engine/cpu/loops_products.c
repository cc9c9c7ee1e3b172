/* Adds a line's products of channels to a run. They are exact in float64, whatever their size. */
#include "daemon/engine/cpu/frame_loops.h"

/* Those of the channels at `r` and `c`: conj(X_r) X_c, and the power of each. */
SHARED_INLINE void products_at(const float *r, const float *c, size_t bin,
                               double products[CROSS_NUMBERS])
{
    double a[] = {r[2 * bin], r[2 * bin + 1]};
    double b[] = {c[2 * bin], c[2 * bin + 1]};

    products[CROSS_RE] = a[0] * b[0] + a[1] * b[1];
    products[CROSS_IM] = a[0] * b[1] - a[1] * b[0];
    products[CROSS_REFERENCE] = a[0] * a[0] + a[1] * a[1];
    products[CROSS_OWN] = b[0] * b[0] + b[1] * b[1];
}

static void add_stokes(const float *line, size_t bins, double *sums)
{
#pragma GCC ivdep
    for (size_t i = 0; i < bins; i++) {
        double products[CROSS_NUMBERS];

        products_at(line, line + 2 * bins, i, products);
        sums[i] += products[CROSS_REFERENCE] + products[CROSS_OWN];
        sums[bins + i] += products[CROSS_REFERENCE] - products[CROSS_OWN];
        sums[2 * bins + i] += 2 * products[CROSS_RE];
        sums[3 * bins + i] += 2 * products[CROSS_IM];
    }
}

SHARED_INLINE void add_channel(bool has_own, const float *reference, const float *own, size_t bins,
                               size_t cells, double *sums)
{
#pragma GCC ivdep
    for (size_t i = 0; i < bins; i++) {
        double products[CROSS_NUMBERS];

        products_at(reference, own, i, products);
        sums[CROSS_RE * cells + i] += products[CROSS_RE];
        sums[CROSS_IM * cells + i] += products[CROSS_IM];
        if (has_own)
            sums[CROSS_OWN * cells + i] += products[CROSS_OWN];
    }
}

void add_products(const struct recipe *recipe, const float *line, double *sums)
{
    size_t bins = recipe->frame_stage.bins;
    size_t cells = recipe->contract.sums.cells;
    const float *reference = line + 2 * bins * recipe->combine.reference;

    if (recipe->average.statistic == STATISTIC_STOKES)
        return add_stokes(line, bins, sums);
    for (size_t at = 0; at < cells; at += bins) {
        if (recipe->average.statistic == STATISTIC_COHERENCE)
            add_channel(true, reference, line + 2 * at, bins, cells, sums + at);
        else
            add_channel(false, reference, line + 2 * at, bins, cells, sums + at);
    }
}

void close_products(const struct recipe *recipe, double *sums)
{
    size_t bins = recipe->frame_stage.bins;
    size_t cells = recipe->contract.sums.cells;

    for (size_t at = 0; recipe->contract.sums.numbers > CROSS_REFERENCE && at < cells; at += bins)
        memcpy(sums + CROSS_REFERENCE * cells + at,
               sums + CROSS_RE * cells + bins * recipe->combine.reference, bins * sizeof *sums);
}
