/* The transforms across lines and across channels, of one bin. */
#pragma once

#include "common/reference/interval.h"
#include "common/reference/reference.h"

struct transforms;

/* NULL without memory. */
struct transforms *transforms_open(const struct reference *reference);
void transforms_close(struct transforms *transforms);

/*
 * Does those that the recipe has, in place. Line l of `cells` starts at l * `step`. They hold
 * `period` of a frame's `lines` lines, and the number that they hold afterwards is returned.
 */
uint64_t transforms_run(struct transforms *transforms, union cell *cells, uint64_t step,
                        uint64_t period, uint64_t lines);
