/* Works out what a recipe's kernels are compiled for. */
#pragma once

#include "cuda/plan/fused.h"

/* Both are for a recipe with no frame stage, and the second for one with no filter bank. */
struct shape shape_of_filter(const struct recipe *recipe);
struct shape shape_choose(const struct recipe *recipe, const struct gpu_limits *gpu);

static inline struct shape shape_of_first_stage(const struct shape *shape)
{
    struct shape first = *shape;

    first.fused = shape->first_stage;
    return first;
}
