/* Chooses how much of a job the GPU holds at once, so that its memory is bounded for any frame. */
#pragma once

#include "cuda/plan/plan.h"

/* Sets the shape of a tile, and says how large each buffer has to be, but for cuFFT's own. */
void plan_choose_tile(struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT]);
