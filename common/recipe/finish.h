/* Turns the accumulator of a run that spanned parts into its output line. */
#pragma once

#include "common/contract/contract.h"

/*
 * For `cells` cells from `first` on, of a run of `lines` lines. The pointers are to the whole
 * accumulator and line, and `contract` is the one at the start of its recipe.
 */
void finish_run(const struct contract *contract, const double *sums, uint64_t lines, void *line,
                uint64_t first, uint64_t cells);
