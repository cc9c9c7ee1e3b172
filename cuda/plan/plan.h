/* All that the workers need on the GPU to run one recipe. */
#pragma once

#include "cuda/device/buffers.h"

#define POINT_BYTES (2 * sizeof(float))

struct backend_plan {
    struct backend *backend;
    const struct recipe *recipe;
    struct launch launch; /* what every tile has in common, with all channels */
    void *tables;         /* the block that it points into */

    /* The most that a tile holds. With fewer than all channels, it has one line. */
    uint32_t tile_lines;
    uint32_t tile_channels;
    bool stages_input; /* false where one line's input is too large to copy */
    struct buffers *buffers[BUFFER_COUNT];

    const void *fused; /* the kernel, or NULL on the general path */
    uint32_t fused_threads;
    uint32_t fused_teams; /* the lines that a block works on at once */
    bool reads_once;      /* the fused kernel fetches no byte of the input twice */

    /* cuFFT always gets this many rows: its choice of kernel, and so its bits, follow the count. */
    uint32_t batch;
    uint32_t cufft_count;
    cufftHandle cufft[LIMIT_WORKERS];
};

/* Whether the transform's bins go to a reduction before they go to the output. */
static inline bool plan_keeps_spectra(const struct backend_plan *plan)
{
    return contract_has_runs(&plan->recipe->contract) ||
           plan->recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE;
}

/* The threads that share a line in the fused kernel. */
static inline uint32_t plan_team(const struct backend_plan *plan)
{
    return plan->launch.points / FUSED_HELD(plan->launch.points);
}

/* Floats in a decoded line of one channel. */
static inline uint64_t plan_line_floats(const struct backend_plan *plan)
{
    return (uint64_t)plan->recipe->contract.length * launch_components(&plan->launch);
}

static inline void *plan_buffer(const struct backend_plan *plan, enum buffer kind, uint32_t worker)
{
    return plan->buffers[kind] ? plan->buffers[kind]->of_worker[worker] : NULL;
}
