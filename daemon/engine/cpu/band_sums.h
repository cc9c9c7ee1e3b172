/* Bands as weighted sums of a line's powers in float32, which need neither roots nor float64. */
#pragma once

#include "common/recipe/recipe.h"
#include "daemon/engine/cpu/block.h"

struct band_sum {
    uint32_t first; /* bin */
    uint32_t vectors;
    double gain; /* all that the weights leave out, so that the largest of them is 1 */
};

struct band_sums {
    struct band_sum *items; /* NULL where the recipe's bands are not done so */
    float *weights;         /* the vectors of one band after another */
};

/* Whether the bands are sums or means, do not wrap, and do not overlap much. */
bool band_sums_fit(const struct recipe *recipe);
void band_sums_lay_out(struct band_sums *sums, const struct recipe *recipe, uint32_t lanes,
                       struct block *block);
/* `gains` are those of each bin's power. */
void band_sums_fill(const struct band_sums *sums, const struct recipe *recipe, uint32_t lanes,
                    const double *gains);
