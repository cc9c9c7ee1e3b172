/* Plans a recipe's frame stage: its kernels, how much it takes at once, and its buffers. */
#include "cuda/plan/frame_plan.h"

#include "common/recipe/extremes.h"
#include "cuda/plan/frame_shape.h"

#include <stdlib.h>

#define SEARCHED_CELL_BYTES 16 /* its magnitude, and room for its key and threshold */
#define LISTS_BYTES (8 * MIB)
#define CUFFT_POINTS (UINT64_C(1) << 20)
#define MOST_LEVELS 8

static int hold_modules(struct frame_plan *frames, struct backend *backend, struct error *error)
{
    struct gpu_limits limits = device_limits(backend);
    struct frame_shapes shapes = frame_shapes_choose(frames->recipe, &limits);
    int result = module_hold(backend, &shapes.cells, &frames->cells, error);

    if (result == 0 && shapes.lines.size)
        result = module_hold(backend, &shapes.lines, &frames->across[ACROSS_LINES].module, error);
    if (result == 0 && shapes.channels.size)
        result =
            module_hold(backend, &shapes.channels, &frames->across[ACROSS_CHANNELS].module, error);
    return result;
}

/* For each unit of a batch: a frame, or where the recipe needs no whole ones, a line. */
struct unit_sizes {
    uint64_t signal_lines;
    uint64_t lines;    /* after line_fft */
    uint64_t bytes[2]; /* in the two buffers that take turns to hold the spectra */
};

static struct unit_sizes measure_unit(const struct frame_plan *frames)
{
    const struct contract *contract = &frames->recipe->contract;
    struct unit_sizes unit = {contract->whole_frames ? contract->kept.lines : 1, 0, {0, 0}};
    uint32_t turn = 0;

    unit.lines = contract->transformed_lines ? contract->transformed_lines : unit.signal_lines;
    unit.bytes[0] = geometry_bytes(&frames->line_stage->contract.output, unit.signal_lines);
    if (frames->summed_lines)
        unit.bytes[0] = divide_up(3 * frame_plan_run_bytes(frames),
                                  min_u64(frames->summed_lines, contract->run_lines));
    for (enum across kind = 0; kind < ACROSS_COUNT; kind++) {
        if (!frames->across[kind].module)
            continue;

        const struct shape *shape = &frames->across[kind].module->shape;
        uint64_t channels =
            kind == ACROSS_LINES ? shape->frame.channels / shape->frame.summed : shape->size;

        turn ^= 1;
        unit.bytes[turn] = max_u64(unit.bytes[turn], unit.lines * channels * shape->frame.bins *
                                                         shape_value_bytes(shape));
    }
    return unit;
}

static uint64_t choose_units(const struct frame_plan *frames, const struct unit_sizes *unit)
{
    const struct contract *contract = &frames->recipe->contract;
    uint64_t units = frames->batch_bytes / max_u64(unit->bytes[0], unit->bytes[1]);
    uint64_t multiple = contract->whole_frames ? contract->group_frames : contract->run_lines;

    units = clamp_u64(units, contract->group_frames,
                      contract->whole_frames ? MOST_BATCH_FRAMES
                                             : contract_frame_lines(contract, PART_MAX_PIECES));
    return units < multiple ? units : units - units % multiple;
}

static void need(uint64_t bytes[BUFFER_COUNT], enum buffer kind, uint64_t more)
{
    bytes[kind] = max_u64(bytes[kind], more);
}

static void size_results(struct frame_plan *frames, uint64_t lines, uint64_t bytes[BUFFER_COUNT])
{
    const struct frame_stage_step *stage = &frames->recipe->frame_stage;
    const struct contract *contract = &frames->recipe->contract;
    uint64_t cells = (uint64_t)stage->result_channels * stage->result_values;
    uint64_t frame = contract_most_result_lines(contract);

    if (contract->list_lines) {
        uint64_t lists = clamp_u64(LISTS_BYTES / contract_output_bytes(contract), 1, MOST_LISTS);

        frames->most_lists = (uint32_t)lists;
        frames->result_lines = (uint32_t)clamp_u64(
            frames->batch_bytes / SEARCHED_CELL_BYTES / cells, frame, lists * frame);
        cells *= frames->result_lines;
        need(bytes, BUFFER_SEARCHED, cells * sizeof(float));
        need(bytes, BUFFER_THRESHOLDS, cells * sizeof(float));
        need(bytes, BUFFER_KEYS, cells * sizeof(uint64_t));
        need(bytes, BUFFER_KEPT_KEYS, lists * contract->list_lines * sizeof(uint64_t));
        need(bytes, BUFFER_OUTPUT, lists * contract_output_bytes(contract) + PIECE_ALIGNMENT);
        return;
    }
    frames->result_lines =
        (uint32_t)clamp_u64(frames->batch_bytes / geometry_bytes(&contract->output, 1), 1, lines);
    need(bytes, BUFFER_OUTPUT,
         geometry_bytes(&contract->output, frames->result_lines) + PIECE_ALIGNMENT);
}

/* The most that all levels of the trees of sums of so many lines have, with an open run's result.
 */
static uint64_t tree_lines(const struct frame_plan *frames, uint64_t lines)
{
    uint64_t run = frames->recipe->average.lines;
    uint64_t fan =
        frames->summed_lines ? frames->summed_lines : shape_first_fan(&frames->cells->shape);

    return run <= fan ? (frames->summed_lines ? 2 : 1) * divide_up(lines, run) + 1
                      : 3 * lines / fan + MOST_LEVELS;
}

static void size_buffers(struct frame_plan *frames, uint64_t bytes[BUFFER_COUNT])
{
    const struct recipe *recipe = frames->recipe;
    const struct contract *contract = &recipe->contract;
    struct unit_sizes unit = measure_unit(frames);
    uint64_t units = choose_units(frames, &unit);
    uint64_t lines = units * unit.lines;
    uint64_t run = recipe->average.lines;

    frames->batch_frames = (uint32_t)units;
    frames->batch_lines = (uint32_t)(units * unit.signal_lines);
    need(bytes, BUFFER_SPECTRA, frames->summed_lines ? 0 : units * unit.bytes[0]);
    need(bytes, BUFFER_OTHER_SPECTRA, units * unit.bytes[1]);
    if (frames->cells->shape.frame.averages)
        need(bytes, BUFFER_RUNS, tree_lines(frames, lines) * frame_plan_run_bytes(frames));
    if (contract_has_runs(contract))
        need(bytes, BUFFER_RUN_SUMS, accumulator_bytes(&contract->sums));
    if (recipe->line_fft.size || recipe->scan.taps)
        frames->line_table_bytes =
            contract->kept.lines * (recipe->scan.taps ? sizeof(struct scan_tap) : sizeof(float));
    need(bytes, BUFFER_LINE_TABLE, frames->line_table_bytes);
    size_results(frames, divide_up(lines / contract->group_frames, run), bytes);
}

static int plan_cufft(struct across_plan *across, struct backend *backend,
                      uint64_t bytes[BUFFER_COUNT], struct error *error)
{
    const struct shape *shape = &across->module->shape;
    uint64_t columns = (uint64_t)shape->frame.channels * shape->frame.bins;
    uint64_t batch = clamp_u64(CUFFT_POINTS / shape->size, 1, round_up(columns, BLOCK_THREADS));

    need(bytes, BUFFER_TRANSFORMS, batch * shape->size * POINT_BYTES);
    return cufft_plans_make(&across->cufft, backend, shape->size, (uint32_t)batch,
                            &bytes[BUFFER_CUFFT_WORK], error);
}

/* To the transfers, a whole list is one line. */
static void describe_launch(struct frame_plan *frames)
{
    struct launch *launch = &frames->launch;
    struct contract *contract = &launch->recipe.contract;

    *launch = (struct launch){
        .recipe = *frames->recipe, .weight = 1, .is_bounded = recipe_is_bounded(frames->recipe)};
    launch->channels = contract->output.channels;
    if (contract->list_lines)
        contract->output.line_bits = 8 * contract_output_bytes(contract);
}

int frame_plan_fill(struct frame_plan *frames, struct backend *backend,
                    uint64_t bytes[BUFFER_COUNT], struct error *error)
{
    int result = hold_modules(frames, backend, error);

    if (result < 0)
        return result;
    frames->batch_bytes = device_batch_bytes(backend);
    frames->workers = backend->options.workers;
    describe_launch(frames);
    size_buffers(frames, bytes);
    frames->line_tables = calloc(frames->workers, frames->line_table_bytes + 1);
    if (!frames->line_tables)
        return error_from_errno(error, "cannot plan a recipe");
    for (enum across kind = 0; result == 0 && kind < ACROSS_COUNT; kind++)
        if (frames->across[kind].module && !frames->across[kind].module->shape.fused.passes)
            result = plan_cufft(&frames->across[kind], backend, bytes, error);
    return result;
}

void frame_plan_free(struct frame_plan *frames, struct backend *backend)
{
    if (!frames)
        return;
    for (enum across kind = 0; kind < ACROSS_COUNT; kind++) {
        cufft_plans_free(&frames->across[kind].cufft);
        module_release(backend, frames->across[kind].module);
    }
    module_release(backend, frames->cells);
    if (frames->tables)
        (void)cudaFree(frames->tables);
    free(frames->line_tables);
    free(frames->line_stage);
    free(frames);
}
