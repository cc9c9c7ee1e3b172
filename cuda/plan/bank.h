/* Decides whether the fused kernel is its own filter bank, and what each of its threads filters. */
#pragma once

#include "cuda/kernels/shape.h"

/* Whether the kernel can read such an input, and find its means. */
bool bank_suits(const struct shape *shape);

/* For the shape's team, sets `group` and `places`. Returns whether any will do. */
bool bank_choose_group(struct shape *shape, const struct recipe *recipe);

/* Than the filter `apart`, whose lines pass through memory. */
bool bank_is_faster(const struct shape *shape, const struct shape *apart);
