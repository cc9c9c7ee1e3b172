/* Works out what a recipe's kernels are compiled for. */
#pragma once

#include "cuda/plan/fused.h"

/* Whether its channels are worth sorting first, by a filter of one tap. */
bool shape_reads_slowly(const struct shape *shape, uint32_t channels);

/* Both are for a recipe with no frame stage. With a filter, the second is for the steps after it.
 */
struct shape shape_of_filter(const struct recipe *recipe);
struct shape shape_choose(const struct recipe *recipe, const struct gpu_limits *gpu);

static inline struct shape shape_of_first_stage(const struct shape *shape)
{
    struct shape first = *shape;

    first.fused = shape->first_stage;
    return first;
}
