/* Stands in for the transform, where a line's samples are bins already. */
#include "daemon/engine/cpu/loops.h"

SHARED_INLINE void take_levels(enum scale scale, struct bypass_step step, float *bins, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bins[i] = bypass_bin(scale, &step, bins[i]);
}

void bypass_signal(const struct backend_plan *plan, const struct workspace *space)
{
    const struct bypass_step *step = &plan->recipe->bypass;
    size_t points = plan->fft.points;

    for (size_t at = 0; at < points; at += LANES)
        planes_store(space->spectrum, at, row_load(space->rows + 2 * at));
    if (step->scale == SCALE_POWER)
        take_levels(SCALE_POWER, *step, space->spectrum.re, points);
    else if (step->scale == SCALE_DB)
        take_levels(SCALE_DB, *step, space->spectrum.re, points);
}
