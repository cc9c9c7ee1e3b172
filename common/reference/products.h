/* Products of channels over a run of lines. The arguments are those of runs.h. */
#pragma once

#include "common/reference/joins.h"

void product_numbers(const struct reference *reference, struct series lines, uint32_t channel,
                     struct interval *numbers, size_t step);
union cell product_result(const struct reference *reference, struct series lines, uint32_t channel);
