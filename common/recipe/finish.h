/* Turns the accumulator of a run that spanned parts into its output line, or its detections. */
#pragma once

#include "common/contract/contract.h"

/*
 * For `cells` cells from `first` on, both multiples of finish_cells, of a run of `lines` lines. The
 * pointers are to the whole accumulator and line, and `contract` is the one at the start of its
 * recipe.
 */
void finish_run(const struct contract *contract, const double *sums, uint64_t lines, void *line,
                uint64_t first, uint64_t cells);

/*
 * Merges the detections of such a run, as line 0, into a list that is in order and whose
 * list_found() is set. It allocates nothing, and takes 64 KiB of stack.
 */
void finish_list(const struct contract *contract, const double *sums, uint64_t lines, void *list);
