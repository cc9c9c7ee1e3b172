/* All that the workers need on the GPU to run one recipe. */
#pragma once

#include "cuda/plan/filter.h"
#include "cuda/plan/frame_plan.h"

/* What a reduction makes. */
enum goal {
    GOAL_RESULTS,
    GOAL_BACKGROUND,
    GOAL_PATTERN,
    GOAL_COUNT,
};

struct backend_plan {
    struct backend *backend;
    struct frame_plan *frames; /* or NULL. With it, all else here is of the line stage */
    const struct recipe *recipe;
    struct filter_plan filter; /* with it, the next five are of the steps after it */
    struct shape shape;
    struct module *module;
    struct module *first_stage; /* or NULL */
    struct launch launch;       /* what every tile has in common, with all channels */
    void *tables;               /* the block that it points into */

    /* The most that a tile holds. With fewer than all channels, it has one line. */
    uint32_t tile_lines;
    uint32_t tile_outputs; /* lines of results */
    uint32_t tile_channels;
    uint32_t tile_frames;             /* whose mean lines and patterns are kept at once */
    uint32_t most_slices[GOAL_COUNT]; /* whose sums are */
    bool stages_input;                /* false where one line's input is too large to copy */
    struct buffers *buffers[BUFFER_COUNT];
    struct cufft_plans cufft;
};

static inline bool plan_is_fused(const struct backend_plan *plan)
{
    return plan->shape.fused.passes > 0 && plan->shape.fused.stage == STAGE_WHOLE;
}

/* Then no buffer limits the lines of a launch. */
static inline bool plan_is_one_kernel(const struct backend_plan *plan)
{
    return plan_is_fused(plan) && !plan->filter.module;
}

static inline bool plan_uses_cufft(const struct backend_plan *plan)
{
    return plan->shape.fused.passes == 0 && !plan->shape.bypasses;
}

/* Of the kernels that read the input. */
static inline const struct shape *plan_input_shape(const struct backend_plan *plan)
{
    return plan->filter.module ? &plan->filter.module->shape : &plan->shape;
}

static inline uint64_t plan_threads_at_once(const struct backend_plan *plan)
{
    const struct cudaDeviceProp *gpu = &plan->backend->gpu;

    return (uint64_t)gpu->multiProcessorCount * gpu->maxThreadsPerMultiProcessor;
}

/* The slices of one channel that it takes to fill the GPU. */
static inline uint64_t plan_rows_at_once(const struct backend_plan *plan)
{
    const struct fused_shape *fused = &plan->shape.fused;

    if (!fused->passes)
        return divide_up(plan_threads_at_once(plan), shape_bin_threads(&plan->shape));
    return divide_up((uint64_t)plan->module->resident_blocks * fused->groups * fused->group,
                     fused->columns);
}

/* The cells of one channel in a reduction's accumulator; 0 where the recipe has no such one. */
static inline uint64_t plan_cells(const struct backend_plan *plan, enum goal goal)
{
    const struct shape *shape = &plan->shape;

    if (goal == GOAL_BACKGROUND)
        return shape->background == BACKGROUND_FRAME_MEAN ? 2 * shape_pairs(shape) : 0;
    if (goal == GOAL_PATTERN)
        return shape->pattern == FIXED_PATTERN_MIN_VARIANCE ? shape->bins : 0;
    return shape->averages && !plan->frames ? shape->bins : 0;
}

static inline uint32_t goal_numbers(enum goal goal)
{
    return goal == GOAL_PATTERN ? PATTERN_SUMS : 1;
}

static inline void *plan_buffer(const struct backend_plan *plan, enum buffer kind, uint32_t worker)
{
    return plan->buffers[kind] ? plan->buffers[kind]->of_worker[worker] : NULL;
}
