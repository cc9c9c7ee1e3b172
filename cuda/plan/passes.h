/* Cuts a transform into passes, and shares their butterflies among the threads of a team. */
#pragma once

#include "cuda/kernels/shape.h"

#define MOST_TEAM 512

/*
 * From `points` and `earlier`, sets `passes`, `pass`, `unpairing_at` and `team`, for threads that
 * hold about `held` points. Returns the instructions for each point, which are infinite if `points`
 * has a prime factor over MOST_RADIX, or no team from `least_team` to `most_team` can hold them.
 */
double passes_choose(struct fused_shape *fused, uint32_t held, uint32_t least_team,
                     uint32_t most_team);

/* The powers of its twiddle that a butterfly loads, in their order. Returns their count. */
uint32_t passes_powers(uint32_t radix, uint32_t powers[MOST_RADIX]);

/* The most points that a thread holds in any of them. */
uint32_t passes_held(const struct fused_shape *fused);
