/* The timing of the bare tests' rounds. */
#pragma once

#include "cuda/device/device.h"

/* Sorts them. */
double measure_median(double *values, size_t count);

/* The seconds for one step, as the median of several rounds. `round` does `steps` and waits. */
int measure_rounds(int (*round)(void *context, uint64_t steps, struct error *error), void *context,
                   double *seconds, struct error *error);
