/* Chooses how much of a job the GPU holds at once, so that its memory is bounded for any frame. */
#include "cuda/plan/tile.h"

#define TILE_COPY_BYTES (8 * MIB)        /* of the input, and of the output */
#define TILE_WORK_BYTES (32 * MIB)       /* of all the buffers between them */
#define LINE_COPY_LIMIT (384 * MIB)      /* holds the longest transform of the widest format */
#define BATCH_POINTS (UINT64_C(1) << 20) /* fills a GPU, yet wastes little on a job of one line */
/* What the input buffer needs beyond its lines: alignment, and bytes and groups that are cut. */
#define INPUT_SPARE_BYTES (2 * PIECE_ALIGNMENT + 2 * PART_MAX_PIECES)

/* The most that transfer_in() may copy for that many lines, wherever they start. */
static uint64_t input_bytes(const struct launch *launch, uint64_t lines)
{
    const struct contract *contract = &launch->recipe.contract;
    const struct geometry *input = &contract->input;
    uint64_t bits = lines * input->line_bits;

    if (contract->continuous) {
        uint64_t samples = contract_samples(contract, lines);
        uint64_t touched = divide_up(samples - 1, contract->kept.samples) + 1;
        uint64_t sample_bits = (uint64_t)input->channels * format_sample_bits(input->format);
        uint64_t padding = input->line_bits - contract->kept.samples * sample_bits;

        bits =
            input->planar ? touched * input->line_bits : samples * sample_bits + touched * padding;
    }
    return divide_up(bits, 8) + INPUT_SPARE_BYTES;
}

/* What one channel of one line takes in each buffer that has rows. */
static void row_bytes(const struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct recipe *recipe = plan->recipe;
    bool is_highpass = recipe->background.kind == BACKGROUND_HIGHPASS;
    bool has_sums = is_highpass || recipe->background.kind == BACKGROUND_LINE_MEAN;

    if (plan_keeps_spectra(plan))
        bytes[BUFFER_SPECTRA] = recipe->contract.output.samples * POINT_BYTES;
    if (plan->fused)
        return;
    bytes[BUFFER_TRANSFORMS] = plan->launch.points * POINT_BYTES;
    if (has_sums || recipe->resample.taps)
        bytes[BUFFER_SAMPLES] = plan_line_floats(plan) * sizeof(float);
    if (has_sums)
        bytes[BUFFER_LINE_SUMS] =
            (is_highpass ? plan_line_floats(plan) : launch_components(&plan->launch)) *
            sizeof(double);
}

static void choose_shape(struct backend_plan *plan, uint64_t work_row)
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t output_row = (uint64_t)contract->output.samples * plan->launch.value_bytes;
    uint64_t rows = min_u64(TILE_WORK_BYTES / max_u64(work_row, 1), TILE_COPY_BYTES / output_row);
    uint64_t low = 1;
    uint64_t high = max_u64(rows / contract->output.channels, 1);

    /* No job is longer. */
    high = min_u64(high, contract_frame_lines(contract, PART_MAX_PIECES));
    while (low < high) {
        uint64_t middle = (low + high + 1) / 2;

        if (input_bytes(&plan->launch, middle) <= TILE_COPY_BYTES)
            low = middle;
        else
            high = middle - 1;
    }
    plan->tile_lines = (uint32_t)low;
    plan->tile_channels = (uint32_t)clamp_u64(rows, 1, contract->output.channels);
}

/* Returns the rows of whole batches. An even count, or pitch, aligns every batch alike. */
static uint64_t choose_batch(struct backend_plan *plan, uint64_t rows)
{
    uint32_t points = plan->launch.points;
    uint64_t batch = min_u64(BATCH_POINTS / points, rows);

    plan->batch = batch < 2 ? 1 : (uint32_t)round_up(batch, 2);
    plan->launch.transform_pitch = plan->batch == 1 ? (uint32_t)round_up(points, 2) : points;
    return round_up(rows, plan->batch);
}

/* The buffers that hold something for each channel of a tile. */
static void size_reductions(const struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct recipe *recipe = plan->recipe;
    uint64_t bins = (uint64_t)plan->tile_channels * recipe->contract.output.samples;
    uint64_t floats = plan->tile_channels * plan_line_floats(plan);

    if (recipe->background.kind == BACKGROUND_FRAME_MEAN) {
        bytes[BUFFER_BACKGROUND] = floats * sizeof(float);
        bytes[BUFFER_FRAME_SUMS] = floats * sizeof(double);
    }
    if (recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE) {
        bytes[BUFFER_PATTERN] = bins * POINT_BYTES;
        bytes[BUFFER_FRAME_SUMS] =
            max_u64(bytes[BUFFER_FRAME_SUMS], (PATTERN_SUMS + 1) * bins * sizeof(double));
    }
    if (contract_has_runs(&recipe->contract))
        bytes[BUFFER_RUN_SUMS] = bins * sizeof(double);
}

void plan_choose_tile(struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct recipe *recipe = plan->recipe;
    uint64_t work_row = 0;

    row_bytes(plan, bytes);
    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        work_row += bytes[kind];
    if (recipe->background.kind == BACKGROUND_FRAME_MEAN)
        work_row = max_u64(work_row, recipe->contract.length * sizeof(float));
    choose_shape(plan, work_row);

    uint64_t rows = (uint64_t)plan->tile_lines * plan->tile_channels;

    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        bytes[kind] *= rows;
    if (!plan->fused) {
        uint64_t batched = choose_batch(plan, rows);

        bytes[BUFFER_TRANSFORMS] = batched * plan->launch.transform_pitch * POINT_BYTES;
    }
    size_reductions(plan, bytes);
    bytes[BUFFER_OUTPUT] =
        rows * recipe->contract.output.samples * plan->launch.value_bytes + PIECE_ALIGNMENT;
    plan->stages_input = input_bytes(&plan->launch, plan->tile_lines) <= LINE_COPY_LIMIT;
    if (plan->stages_input)
        bytes[BUFFER_INPUT] = input_bytes(&plan->launch, plan->tile_lines);
}
