/* Chooses how much of a job the GPU holds at once, so that its memory is bounded for any frame. */
#include "cuda/plan/tile.h"

#define TILE_INPUT_BYTES (12 * MIB)        /* holds a usual part, which is then one copy */
#define OVERLAPPING_INPUT_BYTES (36 * MIB) /* likewise, where windows overlap */
#define MOST_INPUT_BYTES (128 * MIB)
#define TILE_OUTPUT_BYTES (8 * MIB)
#define TILE_WORK_BYTES (40 * MIB) /* of all the buffers between them */
#define TILE_SUMS_BYTES (16 * MIB) /* of the slices' sums; twice that with no such buffers */
#define TILE_FRAME_BYTES (4 * MIB) /* of the frames' mean lines and patterns */
#define TWOFOLD_BYTES (UINT64_C(2) * POINT_BYTES)
#define LINE_COPY_LIMIT (384 * MIB)      /* holds the longest transform of the widest format */
#define BATCH_POINTS (UINT64_C(1) << 20) /* fills a GPU, yet wastes little on a job of one line */
/* What the input buffer needs beyond its lines: alignment, and bytes and groups that are cut. */
#define INPUT_SPARE_BYTES (2 * PIECE_ALIGNMENT + 2 * PART_MAX_PIECES)

/* The most that transfer_in() may copy for that many lines, wherever they start. */
static uint64_t input_bytes(const struct contract *contract, uint64_t lines)
{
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

static uint64_t row_points(const struct shape *shape)
{
    const struct fused_shape *first = &shape->first_stage;

    return first->passes ? (uint64_t)first->columns * shape_column_pitch(shape) : shape->points;
}

/* What one channel of one line takes in each buffer that has rows. */
static void row_bytes(const struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct shape *shape = plan_input_shape(plan);

    if (!plan_is_fused(plan) && !shape->bypasses)
        bytes[BUFFER_TRANSFORMS] = row_points(&plan->shape) * POINT_BYTES;
    if (plan->filter.module)
        bytes[BUFFER_FILTERED] = sizeof(float) * shape->filtered_hop * shape_components(shape);
    if (plan_is_one_kernel(plan))
        return;
    if (shape_has_means(shape))
        bytes[BUFFER_CHUNK_SUMS] = (shape_chunks(shape) + 1) * TWOFOLD_BYTES;
    if (shape->background == BACKGROUND_HIGHPASS)
        bytes[BUFFER_RUNNING_SUMS] = (uint64_t)shape->length * TWOFOLD_BYTES;
    if (shape->taps)
        bytes[BUFFER_SAMPLES] = (uint64_t)shape_pairs(shape) * POINT_BYTES;
}

/* Of one channel. */
static uint64_t sums_bytes(const struct backend_plan *plan, enum goal goal)
{
    return plan_cells(plan, goal) * goal_numbers(goal) * sizeof(double);
}

static uint64_t most_work_bytes(const struct backend_plan *plan)
{
    /* The filter's threads need long series of lines. */
    if (plan->filter.module)
        return max_u64(device_batch_bytes(plan->backend), TILE_WORK_BYTES);
    return TILE_WORK_BYTES;
}

/* A frame stage holds a frame anyway, and each tile sends the overlap of its windows again. */
static uint64_t most_input_bytes(const struct backend_plan *plan)
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t wanted = plan->frames ? geometry_bytes(&contract->input, contract->kept.lines) : 0;

    if (contract->hop < contract->length)
        wanted = max_u64(max_u64(wanted, OVERLAPPING_INPUT_BYTES),
                         input_bytes(contract, 2 * contract_uncut_lines(contract)));
    if (plan->shape.products.lanes)
        wanted = max_u64(wanted, input_bytes(contract, LEAST_PRODUCT_LINES));
    if (plan->filter.module)
        wanted =
            max_u64(wanted, most_work_bytes(plan) * shape_code_bits(plan_input_shape(plan)) / 32);
    return clamp_u64(wanted, TILE_INPUT_BYTES, MOST_INPUT_BYTES);
}

static void choose_extent(struct backend_plan *plan, uint64_t work_row)
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t channels = contract->output.channels;
    uint64_t work_rows = most_work_bytes(plan) / max_u64(work_row, 1);
    uint64_t output_rows = TILE_OUTPUT_BYTES / (contract->output.line_bits / 8 / channels);
    uint64_t rows = min_u64(work_rows, output_rows);

    for (enum goal goal = 0; goal < GOAL_COUNT; goal++)
        rows = min_u64(rows, TILE_SUMS_BYTES / max_u64(sums_bytes(plan, goal), 1));
    plan->tile_channels =
        (uint32_t)clamp_u64(plan->shape.products.lanes ? channels : rows, 1, channels);

    /* No job is longer. */
    uint64_t high = min_u64(contract_frame_lines(contract, PART_MAX_PIECES), work_rows / channels);
    uint64_t low = 1;
    uint64_t outputs = max_u64(output_rows / channels, 1);

    if (plan->tile_channels < channels)
        high = outputs = 1;
    if (!plan->shape.averages && !plan->frames && !plan->filter.module)
        high = min_u64(high, outputs);
    while (low < high) {
        uint64_t middle = (low + high + 1) / 2;

        if (input_bytes(contract, middle) <= most_input_bytes(plan) + INPUT_SPARE_BYTES)
            low = middle;
        else
            high = middle - 1;
    }
    plan->tile_lines = (uint32_t)low;
    plan->tile_outputs = (uint32_t)min_u64(outputs, divide_up(low, contract->run_lines));
}

/* Returns the rows of whole batches. An even count, or pitch, aligns every batch alike. */
static uint64_t choose_batch(struct backend_plan *plan, uint64_t rows)
{
    uint32_t points = plan->shape.points;
    uint64_t frame = contract_frame_lines(&plan->recipe->contract, 1) * plan->tile_channels;
    uint64_t most = max_u64(max_u64(BATCH_POINTS / points, frame), 1);
    uint64_t batch = divide_up(rows, divide_up(rows, most));

    plan->cufft.batch = batch < 2 ? 1 : (uint32_t)round_up(batch, 2);
    plan->launch.transform_pitch = plan->cufft.batch == 1 ? (uint32_t)round_up(points, 2) : points;
    return round_up(rows, plan->cufft.batch);
}

/* A multiple of what fills the GPU, where there is room for that. */
static uint64_t choose_slices(const struct backend_plan *plan, uint64_t slice_bytes)
{
    uint64_t slices = max_u64(TILE_SUMS_BYTES * (plan_is_fused(plan) ? 2 : 1) / slice_bytes, 1);
    uint64_t round = max_u64(plan_rows_at_once(plan) / plan->tile_channels, 1);

    return slices > round ? slices - slices % round : slices;
}

/* The buffers that hold something for each channel of a tile. */
static void size_reductions(struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t channels = plan->tile_channels;
    uint64_t mean = plan_cells(plan, GOAL_BACKGROUND) * channels *
                    shape_level_floats(&plan->shape) * sizeof(float);
    uint64_t pattern = plan_cells(plan, GOAL_PATTERN) * channels * POINT_BYTES;

    for (enum goal goal = 0; goal < GOAL_COUNT; goal++) {
        uint64_t slice = sums_bytes(plan, goal) * channels;

        if (slice > 0)
            plan->most_slices[goal] = (uint32_t)min_u64(
                choose_slices(plan, slice), contract_frame_lines(contract, PART_MAX_PIECES));
        bytes[BUFFER_PARTIALS] = max_u64(bytes[BUFFER_PARTIALS], plan->most_slices[goal] * slice);
    }
    plan->tile_frames = (uint32_t)clamp_u64(
        min_u64(TILE_FRAME_BYTES / max_u64(mean + pattern, 1), INT32_MAX / contract->kept.lines), 1,
        PART_MAX_PIECES);
    bytes[BUFFER_BACKGROUND] = plan->tile_frames * mean;
    bytes[BUFFER_PATTERN] = plan->tile_frames * pattern;
    bytes[BUFFER_RUN_SUMS] = sums_bytes(plan, GOAL_RESULTS) * channels;
    /* The least variance so far follows the pattern's sums. */
    bytes[BUFFER_FRAME_SUMS] = max_u64(sums_bytes(plan, GOAL_BACKGROUND) * channels,
                                       sums_bytes(plan, GOAL_PATTERN) * channels + pattern);
}

void plan_choose_tile(struct backend_plan *plan, uint64_t bytes[BUFFER_COUNT])
{
    const struct recipe *recipe = plan->recipe;
    uint64_t work_row = 0;

    row_bytes(plan, bytes);
    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        work_row += bytes[kind];

    choose_extent(plan, work_row);

    uint64_t rows = (uint64_t)plan->tile_lines * plan->tile_channels;

    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        bytes[kind] *= rows;
    if (plan->filter.module)
        bytes[BUFFER_FILTERED] =
            sizeof(float) * shape_components(&plan->shape) * plan->tile_channels *
                shape_filtered_pitch(plan_input_shape(plan), plan->tile_lines) +
            PIECE_SLACK;
    plan->launch.transform_pitch = (uint32_t)row_points(&plan->shape);
    if (plan_uses_cufft(plan)) {
        uint64_t batched = choose_batch(plan, rows);

        bytes[BUFFER_TRANSFORMS] = batched * plan->launch.transform_pitch * POINT_BYTES;
    }
    size_reductions(plan, bytes);
    bytes[BUFFER_OUTPUT] = (uint64_t)plan->tile_outputs * plan->tile_channels *
                               recipe->contract.output.samples * shape_value_bytes(&plan->shape) +
                           PIECE_ALIGNMENT;
    plan->stages_input = input_bytes(&plan->recipe->contract, plan->tile_lines) <= LINE_COPY_LIMIT;
    if (plan->stages_input)
        bytes[BUFFER_INPUT] = input_bytes(&plan->recipe->contract, plan->tile_lines);
}
