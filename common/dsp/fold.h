/* Joins the float64 sums of a run that spans parts, and turns them into an output line. */
#pragma once

#include "common/dsp/recipe.h"

/* The size of a part's `head` or `tail`, and of `sums` below. */
static inline uint64_t fold_bytes(const struct recipe *recipe)
{
    return (uint64_t)recipe->output.channels * recipe->output.samples * sizeof(double);
}

/* Adds `more` to `sums`, or keeps the larger of each. A NaN in either stays. */
void fold_add(const struct recipe *recipe, double *sums, const double *more);

/* Scales and encodes the sums of a run of `count` lines as one output line. */
void fold_finish(const struct recipe *recipe, const double *sums, uint64_t count, void *line);
