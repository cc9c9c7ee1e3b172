/* Works out what the kernels of a recipe's frame stage are compiled for. */
#pragma once

#include "cuda/plan/fused.h"

/* The transforms across lines and across channels have a `size` of 0 where the recipe has none. */
struct frame_shapes {
    struct shape lines;
    struct shape channels;
    struct shape cells;
};

struct frame_shapes frame_shapes_choose(const struct recipe *recipe, const struct gpu_limits *gpu);
