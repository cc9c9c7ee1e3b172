/* Decides whether a recipe takes the fused path, and lays out that kernel's shared memory. */
#pragma once

#include "cuda/plan/plan.h"

/* Sets `fused` and its layout, if the recipe has such a size and fits the GPU's shared memory. */
void plan_choose_fused(struct backend_plan *plan);
