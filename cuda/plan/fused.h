/* Decides whether a shape takes the fused kernel, and lays out its blocks and shared memory. */
#pragma once

#include "cuda/kernels/shape.h"

struct gpu_limits {
    uint64_t block_shared_bytes;
    uint64_t multiprocessor_shared_bytes;
};

/* `shape->fused.passes` stays 0 where the size is left to cuFFT. */
void fused_choose(struct shape *shape, uint32_t channels, const struct gpu_limits *gpu);
