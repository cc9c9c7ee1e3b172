/* Gives each bin its gain. A run takes it at its end, in float64, which holds a gain's square. */
#include "daemon/engine/cpu/loops.h"

static const float *gains_of(const struct backend_plan *plan)
{
    return recipe_at(plan->recipe, plan->recipe->weighting.gains);
}

void weight_bins(const struct backend_plan *plan, struct planes bins)
{
    const float *gains = gains_of(plan);
    float gain = plan->recipe->normalize.gain;
    size_t count = plan->bin_count;

#pragma GCC ivdep
    for (size_t i = 0; i < count; i++) {
        bins.re[i] = bins.re[i] * gain * gains[i];
        bins.im[i] = bins.im[i] * gain * gains[i];
    }
}

void weight_magnitudes(const struct backend_plan *plan, float *restrict magnitudes)
{
    const float *gains = gains_of(plan);
    size_t count = plan->bin_count;

    for (size_t i = 0; i < count; i++)
        magnitudes[i] *= fabsf(gains[i]);
}

void weight_powers(const struct backend_plan *plan, float *restrict powers)
{
    const float *gains = gains_of(plan);
    size_t count = plan->bin_count;

    for (size_t i = 0; i < count; i++)
        powers[i] *= gains[i] * gains[i];
}

void weight_sums(const struct backend_plan *plan, double *sums)
{
    const float *gains = gains_of(plan);
    size_t count = plan->bin_count;

    for (size_t i = 0; i < count; i++)
        sums[i] *= (double)gains[i] * (double)gains[i];
}
