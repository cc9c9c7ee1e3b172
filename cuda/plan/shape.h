/* Works out what a recipe's kernels are compiled for. */
#pragma once

#include "cuda/plan/fused.h"

/* Both are for a recipe with no frame stage. With a filter, the second is for the steps after it.
 */
struct shape shape_of_filter(const struct recipe *recipe);
struct shape shape_choose(const struct recipe *recipe, bool is_filtered,
                          const struct gpu_limits *gpu);

/* Returns whether the fused kernel had better filter such a recipe itself, as `shape` then does. */
bool shape_of_bank(const struct recipe *recipe, const struct gpu_limits *gpu, struct shape *shape);

/* Where it can, makes a line stage's kernel sum the products that the whole `recipe` averages. */
bool shape_add_products(struct shape *shape, const struct recipe *recipe,
                        const struct gpu_limits *gpu);

/* Whether a filter of one tap can sort its channels first. */
bool shape_can_be_sorted(const struct shape *shape, uint32_t channels);

/* Whether such a filter and the `later` steps take less time than the `direct` shape. */
bool shape_gains_by_sorting(const struct shape *direct, const struct shape *filter,
                            const struct shape *later);

static inline struct shape shape_of_first_stage(const struct shape *shape)
{
    struct shape first = *shape;

    first.fused = shape->first_stage;
    return first;
}
