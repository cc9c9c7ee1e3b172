/* Joins the float64 sums of a run that spans parts, and turns them into an output line. */
#pragma once

#include "common/recipe/recipe.h"

/* The values in an output line. */
static inline uint64_t fold_values(const struct recipe *recipe)
{
    return (uint64_t)recipe->output.channels * recipe->output.samples;
}

/* The size of a part's `head` or `tail`, and of `sums` below. */
static inline uint64_t fold_bytes(const struct recipe *recipe)
{
    return fold_values(recipe) * sizeof(double);
}

/*
 * Adds `more` to `sums`, or keeps the larger of each, for `values` values from number `first` on.
 * The pointers are to whole lines. A NaN in either stays.
 */
void fold_add(const struct recipe *recipe, double *sums, const double *more, uint64_t first,
              uint64_t values);

/* Scales and encodes the sums of a run of `count` lines as one output line. */
void fold_finish(const struct recipe *recipe, const double *sums, uint64_t count, void *line);

/* The same for a stretch of the line, as fold_add() takes it. */
void fold_finish_range(const struct recipe *recipe, const double *sums, uint64_t count, void *line,
                       uint64_t first, uint64_t values);
