/* Queues the kernels for a tile: the fused one, or those around cuFFT, and the reductions. */
#include "cuda/run/launch.h"

#define MAX_GRID_HEIGHT 65535
#define LOOKAHEAD_CACHE_SHARE 16
#define MAX_LANES 32
#define LINES_PER_LANE 8

static int queue_kernel(struct task *task, const void *kernel, struct launch *tile, dim3 grid,
                        uint32_t threads, size_t shared_bytes)
{
    void *arguments[] = {tile};
    dim3 block = {threads, 1, 1};

    return check_cuda(
        cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, task->worker->stream),
        "launch a kernel", task->error);
}

static int queue_threads(struct task *task, enum kernel kernel, struct launch *tile,
                         uint64_t threads)
{
    dim3 grid = {(uint32_t)divide_up(threads, BLOCK_THREADS), 1, 1};
    size_t sums = kernel == KERNEL_PATTERN ? PATTERN_SUMS : 1;

    return queue_kernel(task, kernel_address(kernel), tile, grid, BLOCK_THREADS,
                        BLOCK_THREADS * sums * sizeof(double));
}

/* The few warps that fit a multiprocessor hide the wait for its cache, but not for its memory. */
static struct lookahead choose_lookahead(const struct task *task, const struct launch *tile)
{
    const struct contract *contract = &tile->recipe.contract;
    const struct geometry *input = &contract->input;
    const struct frame_region *kept = &contract->kept;
    uint64_t sample_bits = format_sample_bits(input->format);
    uint64_t cache_bits = (uint64_t)task->plan->backend->gpu.l2CacheSize * 8;
    uint64_t lines = cache_bits / LOOKAHEAD_CACHE_SHARE / input->line_bits;

    if (!task->route.caches_input || contract->continuous || tile->input.count > 1 ||
        input->channels > 1 || lines == 0 || lines >= tile->lines)
        return (struct lookahead){0};
    return (struct lookahead){
        .lines = tile->lines - (uint32_t)lines,
        .distance = (uint32_t)((lines * input->line_bits + kept->first_sample * sample_bits) / 8),
        .bytes = (uint32_t)(kept->samples * sample_bits / 8),
    };
}

static int queue_fused(struct task *task, struct launch *tile)
{
    const struct backend_plan *plan = task->plan;
    uint32_t limit = task->route.lines_in_flight;
    /* Equal shares, so that no block is left to do a last line alone. */
    uint64_t lines = limit ? divide_up(tile->lines, divide_up(tile->lines, limit)) : tile->lines;
    dim3 grid = {(uint32_t)divide_up(lines, plan->fused_teams), 1, 1};

    tile->lookahead = choose_lookahead(task, tile);
    if (!tile->fused.keeps_bytes)
        grid.y = (uint32_t)min_u64(tile->channels, MAX_GRID_HEIGHT);
    return queue_kernel(task, plan->fused, tile, grid, plan->fused_threads,
                        (size_t)plan->fused_teams * tile->fused.line_bytes);
}

/* The rest of the last batch is whatever the buffer held, and nothing reads what becomes of it. */
static int queue_cufft(struct task *task, const struct launch *tile, uint64_t rows)
{
    const struct backend_plan *plan = task->plan;
    cufftResult code = CUFFT_SUCCESS;

    for (uint64_t row = 0; code == CUFFT_SUCCESS && row < rows; row += plan->batch) {
        cufftComplex *batch = (cufftComplex *)tile->transforms + row * tile->transform_pitch;

        code = cufftExecC2C(plan->cufft[task->worker_index], batch, batch, CUFFT_FORWARD);
    }
    return check_cufft(code, "run a transform", task->error);
}

static int queue_general(struct task *task, struct launch *tile)
{
    const struct recipe *recipe = &tile->recipe;
    uint64_t rows = (uint64_t)tile->lines * tile->channels;
    int result = 0;

    if (tile->samples)
        result = queue_threads(task, KERNEL_DECODE, tile,
                               rows * threads_for_row((uint32_t)plan_line_floats(task->plan)));
    if (result == 0 && recipe->background.kind == BACKGROUND_LINE_MEAN)
        result = queue_threads(task, KERNEL_LINE_SUMS, tile, rows * BLOCK_THREADS);
    if (result == 0 && recipe->background.kind == BACKGROUND_HIGHPASS)
        result = queue_threads(task, KERNEL_RUNNING_SUMS, tile, rows * BLOCK_THREADS);
    if (result == 0)
        result = queue_threads(task, tile->samples ? KERNEL_PREPARE_SAMPLES : KERNEL_PREPARE_INPUT,
                               tile, rows * threads_for_row(tile->points));
    if (result == 0 && tile->points > 1)
        result = queue_cufft(task, tile, rows);
    if (result == 0)
        result = queue_threads(task, KERNEL_FINISH, tile,
                               rows * threads_for_row(recipe->contract.output.samples));
    return result;
}

static int queue_chain(struct task *task, struct launch *tile)
{
    return task->plan->fused ? queue_fused(task, tile) : queue_general(task, tile);
}

int launch_results(struct task *task)
{
    return queue_chain(task, &task->tile);
}

int launch_spectra(struct task *task, bool normalised)
{
    struct launch tile = task->tile;
    uint64_t channel_bits =
        (uint64_t)tile.recipe.contract.output.samples * sizeof(cufftComplex) * 8;
    uint64_t origin = (uint64_t)(uintptr_t)tile.spectra * 8 - tile.first_channel * channel_bits;

    /* To the kernels this is a recipe with complex results, whose output is that buffer. */
    tile.recipe.scale.kind = SCALE_COMPLEX;
    tile.recipe.contract.output.line_bits = tile.channels * channel_bits;
    tile.value_bytes = sizeof(cufftComplex);
    tile.output = (struct stretches){.only = {.origin = origin}, .count = 1};
    tile.first_output = 0;
    if (!normalised) {
        tile.pattern = NULL;
        tile.recipe.normalize.gain = tile.recipe.normalize.edge_gain = 1;
    }
    return queue_chain(task, &tile);
}

int launch_reduction(struct task *task, enum kernel kernel, struct reduction reduction)
{
    struct launch *tile = &task->tile;
    uint64_t width =
        kernel == KERNEL_FRAME_MEAN ? tile->background_pitch : tile->recipe.contract.output.samples;
    uint32_t lines = tile->lines / reduction.runs;

    reduction.lanes = 1;
    while (reduction.lanes < MAX_LANES && 2 * reduction.lanes * LINES_PER_LANE <= lines)
        reduction.lanes *= 2;
    tile->reduction = reduction;
    return queue_threads(task, kernel, tile,
                         width * tile->channels * reduction.runs * reduction.lanes);
}
