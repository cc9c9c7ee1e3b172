/*
 * Resampling as a banded matrix. Where positions advance by about one sample, a vector of results
 * is a weighted sum of a few vectors of neighbouring samples, and takes no shuffle.
 */
#pragma once

#include "common/recipe/recipe.h"
#include "daemon/engine/cpu/block.h"

/* For one vector of results. Each diagonal reads one sample further on than the one before. */
struct band {
    int32_t first; /* the float that lane 0 of the first diagonal reads */
    uint32_t diagonals;
};

struct bands {
    size_t count; /* 0 where they would be too wide to gain anything */
    struct band *items;
    float *weights; /* a vector for each diagonal of each band */
};

void bands_lay_out(struct bands *bands, const struct recipe *recipe, uint32_t lanes,
                   struct block *block);
void bands_fill(const struct bands *bands, const struct recipe *recipe, uint32_t lanes);
