/* A run of lines: what its accumulator holds, and its result. */
#pragma once

#include "common/reference/joins.h"

/* In both, `lines` are those of a column's first channel, and `channel` is one of the results'. */

/* Sets each of the accumulator's numbers, which lie `step` apart, unless there are no lines. */
void run_numbers(const struct reference *reference, struct series lines, uint32_t channel,
                 struct interval *numbers, size_t step);
union cell run_result(const struct reference *reference, struct series lines, uint32_t channel);
