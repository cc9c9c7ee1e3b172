/* Queues the kernels for a tile: the fused one or those around cuFFT, and all that follow. */
#include "cuda/run/launch.h"

#define MOST_LANES 32
#define FILTER_OCCUPANCY 2 /* its registers leave room for one thread in so many */
#define SLICES_PER_LANE 4
#define JOINING_THREADS 65536 /* fill a GPU */

static int queue_kernel(struct task *task, const struct module *module, enum kernel kernel,
                        uint64_t blocks, uint32_t threads, size_t shared_bytes)
{
    void *arguments[] = {&task->tile};
    CUresult code = task->plan->backend->driver.cuLaunchKernel(
        module->kernels[kernel], (uint32_t)blocks, 1, 1, threads, 1, 1, (uint32_t)shared_bytes,
        task->worker->stream, arguments, NULL);

    return check_driver_call(code, "launch a kernel", task->error);
}

static int queue_threads(struct task *task, const struct module *module, enum kernel kernel,
                         uint64_t threads)
{
    return queue_kernel(task, module, kernel, divide_up(threads, BLOCK_THREADS), BLOCK_THREADS, 0);
}

static int queue_fused(struct task *task, enum kernel kernel)
{
    const struct fused_shape *fused = &task->plan->shape.fused;
    uint64_t line_items =
        divide_up(shape_seats(&task->plan->shape, task->tile.channels), fused->group);
    uint64_t items = divide_up(task->tile.slices, shape_item_slices(&task->plan->shape));
    uint64_t blocks = divide_up(items * line_items, fused->groups);
    uint64_t most = task->plan->module->resident_blocks;

    if (task->route.lines_in_flight)
        most = min_u64(most, divide_up(task->route.lines_in_flight * line_items, fused->groups));
    /* Equal shares, so that no block is left to do a last slice alone. */
    return queue_kernel(task, task->plan->module, kernel,
                        divide_up(blocks, divide_up(blocks, most)), fused_threads(fused),
                        fused->shared_bytes);
}

/* The rest of the last batch is whatever the buffer held, and nothing reads what becomes of it. */
static int queue_cufft(struct task *task, uint64_t rows)
{
    const struct backend_plan *plan = task->plan;
    int result = 0;

    for (uint64_t row = 0; result == 0 && row < rows; row += plan->cufft.batch)
        result = cufft_plans_queue(
            &plan->cufft, task->worker_index,
            (cufftComplex *)task->tile.transforms + row * task->tile.transform_pitch, task->error);
    return result;
}

/* What has to be known of whole rows before their points can be made. */
static int queue_rows(struct task *task, const struct module *module, uint64_t rows)
{
    const struct shape *shape = &module->shape;
    int result = 0;

    if (shape_has_means(shape))
        result = queue_threads(task, module, KERNEL_sum_chunks,
                               rows * shape_chunks(shape) * WARP_THREADS);
    if (result == 0 && shape_has_means(shape))
        result = queue_threads(task, module, KERNEL_join_chunks, rows * WARP_THREADS);
    if (result == 0 && shape->taps)
        result = queue_threads(task, module, KERNEL_write_samples,
                               rows * shape_row_threads(shape, shape_pairs(shape)));
    return result;
}

static int queue_stage(struct task *task, const struct module *module, enum kernel kernel,
                       uint64_t rows)
{
    const struct fused_shape *stage = &module->shape.fused;

    return queue_kernel(task, module, kernel, rows * divide_up(stage->columns, stage->group),
                        fused_threads(stage), stage->shared_bytes);
}

static int queue_around_cufft(struct task *task, enum kernel last, uint64_t rows, uint64_t slices)
{
    const struct shape *shape = &task->plan->shape;
    int result = 0;

    if (!shape->bypasses)
        result = queue_threads(task, task->plan->module, KERNEL_write_points,
                               rows * shape_row_threads(shape, shape->points));
    if (result == 0 && !shape->bypasses && shape->points > 1)
        result = queue_cufft(task, rows);
    return result < 0
               ? result
               : queue_threads(task, task->plan->module, last, slices * shape_bin_threads(shape));
}

static int queue_transforms(struct task *task, enum goal goal)
{
    const struct shape *shape = &task->plan->shape;
    uint64_t rows = (uint64_t)task->tile.lines * task->tile.channels;
    uint64_t slices = (uint64_t)task->tile.slices * task->tile.channels;
    enum kernel fused = goal == GOAL_PATTERN ? KERNEL_fused_pattern : KERNEL_fused_results;
    enum kernel general = goal == GOAL_PATTERN ? KERNEL_general_pattern : KERNEL_general_results;

    if (goal == GOAL_BACKGROUND)
        return queue_threads(task, task->plan->module, KERNEL_sum_columns,
                             slices * shape_pairs(shape));
    if (plan_is_fused(task->plan))
        return queue_fused(task, fused);

    int result =
        queue_rows(task, shape->fused.passes ? task->plan->first_stage : task->plan->module, rows);

    if (result == 0 && !shape->fused.passes)
        return queue_around_cufft(task, general, rows, slices);
    if (result == 0)
        result = queue_stage(task, task->plan->first_stage, KERNEL_first_stage, rows);
    return result < 0 ? result : queue_stage(task, task->plan->module, fused, slices);
}

/* Longer series read fewer taps twice, and shorter ones fill the GPU. No bit depends on it. */
static int queue_filter(const struct task *lines)
{
    const struct filter_plan *filter = &lines->plan->filter;
    const struct shape *shape = &filter->module->shape;
    struct task task = *lines;
    struct launch *tile = &task.tile;
    uint64_t threads = round_up(shape->size, shape_filter_places(shape)) * tile->channels;
    uint64_t series = tile->lines;

    tile->recipe = filter->launch.recipe;
    tile->decoder = filter->launch.decoder;
    tile->decoders = filter->launch.decoders;
    tile->background = filter->launch.background;
    tile->window = filter->launch.window;
    tile->dense = filter->launch.dense;
    tile->tap_bytes = filter->launch.tap_bytes;
    if (shape->gathered)
        return queue_kernel(&task, filter->module, KERNEL_filter,
                            ((series - 1) * shape_gathering_blocks(shape, shape->filtered_hop) +
                             shape_gathering_blocks(shape, shape->size)) *
                                ceiling(tile->channels, shape->gathered),
                            BLOCK_THREADS,
                            sizeof(float) * shape->gathered * shape_gathered_pitch(shape) *
                                shape_components(shape));
    if (shape->filter_stride) {
        uint64_t share = divide_up(threads * tile->lines, plan_threads_at_once(task.plan));

        tile->filter_lines = (uint32_t)min_u64(
            round_up(FILTER_OCCUPANCY * share, shape_filter_round(shape)), MOST_FILTER_LINES);
        series =
            min_u64(divide_up(tile->lines, (uint64_t)shape->filter_stride * tile->filter_lines) *
                        shape->filter_stride,
                    tile->lines);
    }

    int result = queue_rows(&task, filter->module, (uint64_t)tile->lines * tile->channels);

    return result < 0 ? result
                      : queue_threads(&task, filter->module, KERNEL_filter, series * threads);
}

/* The later kernels take the filter's buffer for their input. */
static int queue_filtered(const struct task *lines)
{
    struct task task = *lines;
    struct launch *tile = &task.tile;
    struct geometry *input = &tile->recipe.contract.input;

    input->samples = shape_filtered_pitch(plan_input_shape(task.plan), tile->lines);

    uint64_t before = tile->first_line * input->line_bits + (uint64_t)tile->first_channel *
                                                                input->samples *
                                                                format_sample_bits(input->format);

    tile->input = (struct stretches){.only = {8 * (uintptr_t)tile->filtered - before, UINT64_MAX},
                                     .count = 1};
    tile->caches_input = true;
    task.route.lines_in_flight = 0;
    return queue_transforms(&task, GOAL_RESULTS);
}

int launch_slices(struct task *task, enum goal goal)
{
    if (!task->plan->filter.module)
        return queue_transforms(task, goal);

    int result = queue_filter(task);

    return result < 0 ? result : queue_filtered(task);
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
    return queue_kernel(task, task->plan->module, kernels[goal],
                        divide_up(cells * joining->series * joining->lanes, BLOCK_THREADS),
                        BLOCK_THREADS, sizeof(double) * BLOCK_THREADS * goal_numbers(goal));
}

int launch_across(struct task *task, const struct across_plan *across, uint64_t columns)
{
    const struct module *module = across->module;
    const struct fused_shape *fused = &module->shape.fused;
    struct frame_launch *frame = &task->tile.frame;
    int result = 0;

    task->tile.twiddles = across->twiddles;
    frame->columns = (uint32_t)columns;
    if (fused->passes)
        return queue_kernel(task, module, KERNEL_across, divide_up(columns, fused->group),
                            fused_threads(fused), fused->shared_bytes);
    for (uint64_t first = 0; result == 0 && first < columns; first += frame->columns) {
        frame->first_column = (uint32_t)first;
        frame->columns = (uint32_t)min_u64(columns - first, across->cufft.batch);

        uint64_t blocks = divide_up((uint64_t)frame->columns * module->shape.size, BLOCK_THREADS);

        result = queue_kernel(task, module, KERNEL_gather_columns, blocks, BLOCK_THREADS, 0);
        if (result == 0)
            result = cufft_plans_queue(&across->cufft, task->worker_index, task->tile.transforms,
                                       task->error);
        if (result == 0)
            result = queue_kernel(task, module, KERNEL_scatter_columns, blocks, BLOCK_THREADS, 0);
    }
    return result;
}

int launch_cells(struct task *task, enum kernel kernel)
{
    const struct module *cells = task->plan->frames->cells;
    const struct shape *shape = &cells->shape;
    uint64_t rows =
        (uint64_t)task->tile.frame.lines *
        (kernel == KERNEL_sum_runs ? shape_summed_channels(shape) : shape_joined_channels(shape));

    if (kernel != KERNEL_write_bands)
        return queue_threads(task, cells, kernel, rows * shape_cell_threads(shape));

    uint64_t threads = divide_up(rows, shape_band_rows(shape)) * task->tile.frame.row_lanes;

    return queue_kernel(task, cells, kernel, divide_up(threads, BLOCK_THREADS), BLOCK_THREADS,
                        (size_t)BLOCK_THREADS * VECTOR_BYTES * shape_band_rows(shape));
}

static uint64_t count_patches(const struct shape *shape, uint64_t lines)
{
    const struct search_shape *search = &shape->search;
    uint64_t rows = lines * shape_joined_channels(shape);
    uint64_t down = search->map_lines == 1 ? divide_up(rows, search->patch_lines)
                                           : rows / search->map_lines *
                                                 ceiling(search->map_lines, search->patch_lines);

    return down * ceiling(shape->bins, search->patch_bins);
}

int launch_lists(struct task *task)
{
    const struct module *cells = task->plan->frames->cells;
    const struct shape *shape = &cells->shape;
    const struct frame_launch *frame = &task->tile.frame;
    uint64_t patches = count_patches(shape, frame->lines - frame->first_line);
    uint64_t more_blocks = (task->tile.recipe.contract.list_lines - 1) / BLOCK_THREADS;
    int result = 0;

    if (patches)
        result = queue_kernel(task, cells, KERNEL_find_keys, patches, BLOCK_THREADS,
                              search_shared_bytes(&shape->search, shape->bins));
    if (result == 0)
        result = queue_kernel(task, cells, KERNEL_keep_keys, frame->lists, BLOCK_THREADS,
                              BLOCK_THREADS * sizeof(uint32_t));
    if (result == 0 && more_blocks)
        result = queue_kernel(task, cells, KERNEL_write_entries, frame->lists * more_blocks,
                              BLOCK_THREADS, 0);
    return result;
}
