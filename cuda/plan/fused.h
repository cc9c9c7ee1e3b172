/* Decides whether a shape takes the fused kernel, and lays out its blocks and shared memory. */
#pragma once

#include "cuda/device/device.h"

/* Without teams their kernels are empty, but their bounds must still make sense. */
#define NO_TEAMS                                                                                   \
    {                                                                                              \
        .earlier = 1, .team = 1, .group = 1, .groups = 1, .least_blocks = 1                        \
    }

/* `shape->fused.passes` stays 0 where the size is left to cuFFT. */
void fused_choose(struct shape *shape, uint32_t channels, const struct gpu_limits *gpu);

/* Returns whether teams can be the filter bank of `shape->bank`, whose `lines` it may lower. */
bool fused_choose_bank(struct shape *shape, const struct recipe *recipe,
                       const struct gpu_limits *gpu);

/* Returns whether a block's teams can sum the products of `shape->frame`. Else it does nothing. */
bool fused_choose_products(struct shape *shape, const struct gpu_limits *gpu);

/* The same for a transform across lines or channels. Returns whether teams do it. */
bool fused_choose_across(struct shape *shape, const struct gpu_limits *gpu);
