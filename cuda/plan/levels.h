/* Shares a recipe's offsets and scales between the kernels' decoders and tables. */
#pragma once

#include "cuda/kernels/level.h"

struct levels_plan {
    double scale;           /* what all channels have in common, and the window takes over; or 1 */
    bool takes_level;       /* the decoders' offsets take the background table's level */
    bool takes_whole_codes; /* of it: that is one subtraction, where a fraction is two */
};

/* Whether codes that are weighted before they are scaled stay well within float32. */
bool levels_can_scale_late(const struct recipe *recipe);

struct levels_plan levels_choose(const struct recipe *recipe);

struct decoder levels_decoder(const struct recipe *recipe, const struct shape *shape,
                              const struct levels_plan *levels, uint32_t channel);

/* What is left of a row of the background table. */
void levels_background(const struct recipe *recipe, const struct levels_plan *levels, uint32_t row,
                       size_t floats, float *rest);
