/* Queues the kernels for a tile: the fused one, or those around cuFFT, and the reductions. */
#include "cuda/run/launch.h"

#define MOST_LANES 32
#define SLICES_PER_LANE 4
#define JOINING_THREADS 65536 /* fill a GPU */

static int queue_kernel(struct task *task, enum kernel kernel, uint64_t blocks, uint32_t threads,
                        size_t shared_bytes)
{
    const struct backend_plan *plan = task->plan;
    bool reads_rows = kernel >= KERNEL_first_stage && kernel <= KERNEL_write_samples;
    const struct module *module =
        reads_rows && plan->first_stage ? plan->first_stage : plan->module;
    void *arguments[] = {&task->tile};
    CUresult code = plan->backend->driver.cuLaunchKernel(
        module->kernels[kernel], (uint32_t)blocks, 1, 1, threads, 1, 1, (uint32_t)shared_bytes,
        task->worker->stream, arguments, NULL);

    return check_driver_call(code, "launch a kernel", task->error);
}

static int queue_threads(struct task *task, enum kernel kernel, uint64_t threads)
{
    return queue_kernel(task, kernel, divide_up(threads, BLOCK_THREADS), BLOCK_THREADS, 0);
}

static int queue_fused(struct task *task, enum kernel kernel)
{
    const struct fused_shape *fused = &task->plan->shape.fused;
    uint64_t line_items = divide_up(task->tile.channels, fused->group);
    uint64_t blocks = divide_up(task->tile.slices * line_items, fused->groups);
    uint64_t most = task->plan->module->resident_blocks;

    if (task->route.lines_in_flight)
        most = min_u64(most, divide_up(task->route.lines_in_flight * line_items, fused->groups));
    /* Equal shares, so that no block is left to do a last slice alone. */
    return queue_kernel(task, kernel, divide_up(blocks, divide_up(blocks, most)),
                        fused_threads(fused), fused->shared_bytes);
}

/* The rest of the last batch is whatever the buffer held, and nothing reads what becomes of it. */
static int queue_cufft(struct task *task, uint64_t rows)
{
    const struct backend_plan *plan = task->plan;
    cufftResult code = CUFFT_SUCCESS;

    for (uint64_t row = 0; code == CUFFT_SUCCESS && row < rows; row += plan->batch) {
        cufftComplex *batch =
            (cufftComplex *)task->tile.transforms + row * task->tile.transform_pitch;

        code = cufftExecC2C(plan->cufft[task->worker_index], batch, batch, CUFFT_FORWARD);
    }
    return check_cufft(code, "run a transform", task->error);
}

/* What has to be known of whole rows before their points can be made. */
static int queue_rows(struct task *task, uint64_t rows)
{
    const struct shape *shape = &task->plan->shape;
    int result = 0;

    if (shape_has_means(shape))
        result = queue_threads(task, KERNEL_sum_chunks,
                               rows * divide_up(shape->length, CHUNK_SAMPLES) * WARP_THREADS);
    if (result == 0 && shape_has_means(shape))
        result = queue_threads(task, KERNEL_join_chunks, rows * WARP_THREADS);
    if (result == 0 && shape->taps)
        result = queue_threads(task, KERNEL_write_samples,
                               rows * shape_row_threads(shape, shape_pairs(shape)));
    return result;
}

static int queue_stage(struct task *task, enum kernel kernel, const struct fused_shape *stage,
                       uint64_t rows)
{
    return queue_kernel(task, kernel, rows * divide_up(stage->columns, stage->group),
                        fused_threads(stage), stage->shared_bytes);
}

static int queue_around_cufft(struct task *task, enum kernel last, uint64_t rows, uint64_t slices)
{
    const struct shape *shape = &task->plan->shape;
    int result =
        queue_threads(task, KERNEL_write_points, rows * shape_row_threads(shape, shape->points));

    if (result == 0 && shape->points > 1)
        result = queue_cufft(task, rows);
    return result < 0 ? result : queue_threads(task, last, slices * shape_bin_threads(shape));
}

int launch_slices(struct task *task, enum goal goal)
{
    const struct shape *shape = &task->plan->shape;
    uint64_t rows = (uint64_t)task->tile.lines * task->tile.channels;
    uint64_t slices = (uint64_t)task->tile.slices * task->tile.channels;
    enum kernel fused = goal == GOAL_PATTERN ? KERNEL_fused_pattern : KERNEL_fused_results;
    enum kernel general = goal == GOAL_PATTERN ? KERNEL_general_pattern : KERNEL_general_results;

    if (goal == GOAL_BACKGROUND)
        return queue_threads(task, KERNEL_sum_columns, slices * shape_pairs(shape));
    if (plan_is_fused(task->plan))
        return queue_fused(task, fused);

    int result = queue_rows(task, rows);

    if (result == 0 && plan_uses_cufft(task->plan))
        return queue_around_cufft(task, general, rows, slices);
    if (result == 0)
        result = queue_stage(task, KERNEL_first_stage, &shape->first_stage, rows);
    return result < 0 ? result : queue_stage(task, fused, &shape->fused, slices);
}

int launch_join(struct task *task, enum goal goal)
{
    static const enum kernel kernels[] = {[GOAL_RESULTS] = KERNEL_join_average,
                                          [GOAL_BACKGROUND] = KERNEL_join_background,
                                          [GOAL_PATTERN] = KERNEL_join_pattern};
    struct joining *joining = &task->tile.joining;
    uint64_t cells = plan_cells(task->plan, goal) * task->tile.channels;

    /* The lanes fix the order of the sums, so they must not follow the count of runs. */
    joining->lanes = 1;
    while (joining->lanes < MOST_LANES && joining->lanes * cells < JOINING_THREADS &&
           2 * joining->lanes * SLICES_PER_LANE <= task->tile.slicing.run_slices)
        joining->lanes *= 2;
    return queue_kernel(task, kernels[goal],
                        divide_up(cells * joining->series * joining->lanes, BLOCK_THREADS),
                        BLOCK_THREADS, sizeof(double) * BLOCK_THREADS * goal_numbers(goal));
}
