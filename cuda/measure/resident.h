/* The kernels on frames in the GPU's memory, and a bare copy of as many bytes, timed alike. */
#pragma once

#include "cuda/device/device.h"

/* The recipe's kernels, or else a copy of as many bytes: a frame a launch, or all in one. */
int measure_resident(struct backend *backend, bool kernels, bool in_bulk,
                     const struct recipe *recipe, double *seconds, struct error *error);
