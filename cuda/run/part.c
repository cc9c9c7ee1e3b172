/* Runs a part: cuts it into channels, frames, runs and tiles, and queues the work for each. */
#include "cuda/run/part.h"

#include "cuda/run/launch.h"
#include "cuda/run/transfer.h"

#define SLEEP_WORTHY_BYTES (3 * MIB / 2) /* less crosses a link faster than a thread wakes */
#define MAX_LAUNCH_LINES (UINT32_C(1) << 30)

/* Makes those lines of the job the tile at hand. */
static int take_tile(struct task *task, uint64_t first, uint64_t lines)
{
    task->tile.first_line = first;
    task->tile.lines = (uint32_t)lines;
    return transfer_in(task, first, lines);
}

static int write_lines(struct task *task, uint64_t first, uint64_t end)
{
    bool uses_buffers = !task->plan->fused || !task->route.maps_input || !task->route.maps_output;
    uint64_t step = uses_buffers ? task->plan->tile_lines : MAX_LAUNCH_LINES;
    int result = 0;

    for (; result == 0 && first < end; first += step) {
        uint64_t lines = min_u64(step, end - first);

        result = transfer_aim(task, first, lines);
        if (result == 0)
            result = take_tile(task, first, lines);
        if (result == 0)
            result = launch_results(task);
        if (result == 0)
            result = transfer_out(task, first, lines);
    }
    return result;
}

/* Reduces lines, a tile at a time. `whole` says how the first tile starts and the last one ends. */
static int reduce_lines(struct task *task, enum kernel kernel, uint64_t first, uint64_t end,
                        struct reduction whole)
{
    uint64_t step = task->plan->tile_lines;
    int result = 0;

    for (uint64_t line = first; result == 0 && line < end; line += step) {
        struct reduction share = whole;

        share.resumes = whole.resumes || line > first;
        share.finishes = whole.finishes && line + step >= end;
        result = take_tile(task, line, min_u64(step, end - line));
        if (result == 0 && kernel != KERNEL_FRAME_MEAN)
            result = launch_spectra(task, kernel == KERNEL_AVERAGE);
        if (result == 0)
            result = launch_reduction(task, kernel, share);
    }
    return result;
}

/* Averages the lines from `first`: several whole runs if a tile holds them, else up to one. */
static int average_some(struct task *task, uint64_t first, uint64_t limit, uint64_t *end)
{
    const struct part *part = task->part;
    uint64_t average = task->plan->recipe->contract.run_lines;
    uint64_t run = (part->phase + first) / average;
    uint64_t before = (part->phase + first) % average;
    uint64_t runs = before ? 0 : min_u64(limit - first, task->plan->tile_lines) / average;
    bool is_head = before > first - part->first_line;

    *end = runs ? first + runs * average : first + min_u64(average - before, limit - first);

    bool run_ends = (part->phase + *end) % average == 0;
    struct reduction work = {
        .sums = task_buffer(task, BUFFER_RUN_SUMS),
        .runs = (uint32_t)max_u64(runs, 1),
        .resumes = before > 0 && first > part->first_line,
        .finishes = run_ends && !is_head,
    };
    int result = work.finishes ? transfer_aim(task, run, work.runs) : 0;

    if (result == 0)
        result = reduce_lines(task, KERNEL_AVERAGE, first, *end, work);
    if (result < 0)
        return result;
    if (work.finishes)
        return transfer_out(task, run, work.runs);
    if (run_ends || *end == part->first_line + part->lines)
        return transfer_sums(task, is_head ? &part->head : &part->tail);
    return 0;
}

static int process_lines(struct task *task, uint64_t first, uint64_t end)
{
    /* Lines that fit are copied once, however many passes follow. */
    int result = end - first <= task->plan->tile_lines ? transfer_in(task, first, end - first) : 0;

    if (result == 0 && !contract_has_runs(&task->plan->recipe->contract))
        return write_lines(task, first, end);
    while (result == 0 && first < end)
        result = average_some(task, first, end, &first);
    return result;
}

static int process_frame(struct task *task, uint64_t first, uint64_t lines)
{
    const struct recipe *recipe = task->plan->recipe;
    struct reduction work = {.sums = task_buffer(task, BUFFER_FRAME_SUMS),
                             .runs = 1,
                             .finishes = true,
                             .run_lines = lines};
    uint32_t runs =
        recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE ? FIXED_PATTERN_RUNS : 0;
    int result = lines <= task->plan->tile_lines ? transfer_in(task, first, lines) : 0;

    if (result == 0 && recipe->background.kind == BACKGROUND_FRAME_MEAN)
        result = reduce_lines(task, KERNEL_FRAME_MEAN, first, first + lines, work);
    work.run_lines = lines / FIXED_PATTERN_RUNS;
    for (uint32_t run = 0; result == 0 && run < runs; run++) {
        uint64_t from = first + run * work.run_lines;

        work.is_first = run == 0;
        result = reduce_lines(task, KERNEL_PATTERN, from, from + work.run_lines, work);
    }
    return result < 0 ? result : process_lines(task, first, first + lines);
}

static int process_channels(struct task *task)
{
    const struct part *part = task->part;
    uint64_t first = 0;
    int result = 0;

    if (!task->plan->recipe->contract.whole_frames)
        return process_lines(task, part->first_line, part->first_line + part->lines);
    for (uint32_t frame = 0; result == 0 && frame < part->input_count; frame++) {
        if (part->inputs[frame].lines > 0)
            result = process_frame(task, first, part->inputs[frame].lines);
        first += part->inputs[frame].lines;
    }
    return result;
}

static void attach_buffers(struct task *task)
{
    const struct recipe *recipe = task->plan->recipe;
    struct launch *tile = &task->tile;

    tile->samples = task_buffer(task, BUFFER_SAMPLES);
    tile->line_sums = task_buffer(task, BUFFER_LINE_SUMS);
    tile->transforms = task_buffer(task, BUFFER_TRANSFORMS);
    tile->spectra = task_buffer(task, BUFFER_SPECTRA);
    if (recipe->background.kind == BACKGROUND_FRAME_MEAN) {
        tile->background = task_buffer(task, BUFFER_BACKGROUND);
        tile->background_pitch = (uint32_t)plan_line_floats(task->plan);
    }
    if (recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE) {
        tile->pattern = task_buffer(task, BUFFER_PATTERN);
        tile->pattern_pitch = 2 * recipe->contract.output.samples;
    }
}

int part_queue(const struct backend_plan *plan, uint32_t worker, const struct part *part,
               struct route route, struct error *error)
{
    uint32_t channels = plan->recipe->contract.output.channels;
    struct task task = {
        .plan = plan,
        .part = part,
        .worker = &plan->backend->workers[worker],
        .worker_index = worker,
        .route = route,
        .tile = plan->launch,
        .error = error,
    };
    int result = 0;

    attach_buffers(&task);
    task.tile.start = part->start;
    for (uint32_t first = 0; result == 0 && first < channels; first += task.tile.channels) {
        task.tile.first_channel = first;
        task.tile.channels = (uint32_t)min_u64(plan->tile_channels, channels - first);
        result = process_channels(&task);
    }
    return result;
}

/* Otherwise the other workers keep the GPU busy while this one sleeps and wakes. */
static bool is_urgent(const struct contract *contract, const struct part *part)
{
    uint64_t input_lines = divide_up(part->lines * contract->hop, contract->kept.samples);

    return part->alone || geometry_bytes(&contract->input, input_lines) < SLEEP_WORTHY_BYTES;
}

int backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                struct error *error)
{
    struct backend *backend = plan->backend;
    bool urgent = is_urgent(&plan->recipe->contract, part);
    int result = device_enter(backend, error);

    pthread_mutex_lock(&backend->workers[worker].turn);
    if (result == 0)
        result = part_queue(plan, worker, part, transfer_choose_route(plan, part), error);
    if (result == 0)
        result = device_wait(backend, &backend->workers[worker], urgent, error);
    pthread_mutex_unlock(&backend->workers[worker].turn);
    return result;
}
