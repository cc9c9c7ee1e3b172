/* The bare tests behind backend_measure(). They borrow the first worker, which must be idle. */
#pragma once

#include "cuda/device.h"

enum link_test {
    LINK_BOTH,
    LINK_BULK,
    LINK_ONE,
};

int measure_link(struct backend *backend, enum link_test test, const struct recipe *recipe,
                 double *seconds, struct error *error);

/* The recipe's kernels, or else a copy of as many bytes: a frame a launch, or all in one. */
int measure_resident(struct backend *backend, bool kernels, bool in_bulk,
                     const struct recipe *recipe, double *seconds, struct error *error);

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
