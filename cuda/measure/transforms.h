/* The kernels' limit: cuFFT's transforms of a recipe's lines, with nothing around them. */
#pragma once

#include "cuda/device/device.h"

int measure_transforms(struct backend *backend, const struct recipe *recipe, double *seconds,
                       struct error *error);
