/* Shares a recipe's offsets and scales between the kernels' decoders and tables. */
#pragma once

#include "cuda/kernels/level.h"

struct levels_plan {
    double scale;    /* what all channels have in common, and the window takes over; or 1 */
    double taken[2]; /* of the background table's level, by the decoders' offsets */
};

struct levels_plan levels_choose(const struct recipe *recipe);

struct decoder levels_decoder(const struct recipe *recipe, const struct shape *shape,
                              const struct levels_plan *levels, uint32_t channel);

/* Float `index` of what is left of the background table. */
float levels_background(const struct recipe *recipe, const struct levels_plan *levels,
                        size_t index);
