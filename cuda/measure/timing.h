/* What the bare tests share: their data, and the timing of their rounds. */
#pragma once

#include "cuda/device/device.h"

/* Bytes that vary like data, and are finite numbers in every format. */
void measure_fill(void *data, uint64_t bytes);

/* Sorts them. */
double measure_median(double *values, size_t count);

/* The seconds for one step, as the median of several rounds. `round` does `steps` and waits. */
int measure_rounds(int (*round)(void *context, uint64_t steps, struct error *error), void *context,
                   double *seconds, struct error *error);

static inline uint64_t frame_bytes(const struct geometry *geometry)
{
    return geometry_bytes(geometry, geometry->lines);
}
