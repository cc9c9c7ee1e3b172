/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#include "cuda/plan/tables.h"

#include "common/recipe/extremes.h"
#include "cuda/plan/band_lanes.h"
#include "cuda/plan/levels.h"
#include "cuda/plan/passes.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 256

/* The tables, one after another: counted, then made on the host, and then copied to the GPU. */
struct block {
    const struct recipe *recipe;
    const struct shape *shape;
    struct levels_plan levels;
    recipe_table copied; /* what copy_table() takes */
    uint64_t copied_bytes;
    char *host;
    char *device;
    uint64_t bytes;
};

/* Returns where the GPU will have the table. `fill` gets zeros, and may be NULL. */
static void *append(struct block *block, uint64_t bytes, void (*fill)(const struct block *, void *))
{
    uint64_t start = block->bytes;

    block->bytes = round_up(start + bytes, TABLE_ALIGNMENT);
    if (!block->host || bytes == 0)
        return NULL;
    if (fill)
        fill(block, block->host + start);
    return block->device + start;
}

static void fill_decoders(const struct block *block, void *table)
{
    for (uint32_t channel = 0; channel < block->recipe->contract.output.channels; channel++)
        ((struct decoder *)table)[channel] =
            levels_decoder(block->recipe, block->shape, &block->levels, channel);
}

static void fill_background(const struct block *block, void *table)
{
    size_t count = (size_t)block->shape->length * shape_components(block->shape);

    for (uint32_t row = 0; row < block->recipe->background.rows; row++)
        levels_background(block->recipe, &block->levels, row, count,
                          (float *)table + (size_t)row * 2 * shape_pairs(block->shape));
}

static float *weight_of(const struct shape *shape, float *entry, size_t tap)
{
    return entry + tap / TAPS_TOGETHER * shape->resampled * TAPS_TOGETHER + tap % TAPS_TOGETHER;
}

/* Taps past an end of the line give their weight to the sample there, so kernels test nothing. */
static void fill_taps(const struct block *block, void *table)
{
    const struct shape *shape = block->shape;
    const int32_t *firsts = recipe_at(block->recipe, block->recipe->resample.first);
    const float *weights = recipe_at(block->recipe, block->recipe->resample.weights);
    size_t together = min_u64(shape->taps, TAPS_TOGETHER);
    uint32_t starts = shape->length - (uint32_t)min_u64(shape->taps, shape->length) + 1;

    for (size_t j = 0; j < shape->resampled; j++) {
        float *entry = (float *)table + j * together;
        uint32_t first = resample_tap(starts, firsts[j]);

        for (uint32_t tap = 0; tap < shape->taps; tap++) {
            size_t at = resample_tap(shape->length, firsts[j] + (int32_t)tap) - first;

            *weight_of(shape, entry, at) += weights[tap * (size_t)shape->resampled + j];
        }
        /* Or what their sum lacks of 1 would go to the first tap, in every value past the end. */
        if (firsts[j] >= (int32_t)shape->length - 1)
            *weight_of(shape, entry, shape->length - 1 - first) = 1;
        entry[0] = step_float_of_bits(sizeof(float) * first * shape_components(shape));
    }
}

static size_t window_floats(const struct shape *shape)
{
    return shape->resampled * max_u64(shape->bank.taps, 1) << shape->complex_window;
}

static void fill_window(const struct block *block, void *table)
{
    const struct shape *shape = block->shape;
    const float *weights = recipe_at(block->recipe, block->recipe->window.table);
    double factor = block->levels.scale / (shape->paired ? 2 : 1);

    for (size_t index = 0; index < window_floats(shape); index++)
        ((float *)table)[index] = (float)(weights[index] * factor);
}

static void set_twiddle(float *twiddles, size_t index, double turns)
{
    twiddles[2 * index] = (float)cos(2 * M_PI * turns);
    twiddles[2 * index + 1] = (float)-sin(2 * M_PI * turns);
}

static size_t unpairing_count(const struct shape *shape)
{
    const struct fused_shape *fused = &shape->fused;

    if (!shape->paired)
        return 0;
    return fused->passes && !shape->products.lanes ? fused->pass[fused->passes - 1].done
                                                   : shape->points / 2 + 1;
}

static void fill_passes(const struct fused_shape *fused, float *table)
{
    for (const struct pass *pass = fused->pass; pass < fused->pass + fused->passes; pass++) {
        uint32_t powers[MOST_RADIX];
        uint32_t count = passes_powers(pass->radix, powers);
        size_t done = (size_t)pass->done * fused->earlier;

        for (size_t row = 0; row < count; row++)
            for (size_t j = 0; j < done; j++)
                set_twiddle(table, pass->twiddles_at + row * done + j,
                            (double)(powers[row] * j) / (double)(done * pass->radix));
    }
}

static void fill_twiddles(const struct block *block, void *table)
{
    const struct fused_shape *fused = &block->shape->fused;

    fill_passes(fused, table);
    for (size_t index = 0; index < unpairing_count(block->shape); index++)
        set_twiddle(table, fused->unpairing_at + index, (double)index / block->shape->size);
}

static void fill_first_twiddles(const struct block *block, void *table)
{
    fill_passes(&block->shape->first_stage, table);
}

static void fill_copy(const struct block *block, void *table)
{
    memcpy(table, recipe_at(block->recipe, block->copied), block->copied_bytes);
}

/* NULL where the recipe has no such table. */
static void *append_copy(struct block *block, recipe_table table, uint64_t bytes)
{
    block->copied = table;
    block->copied_bytes = table ? bytes : 0;
    return append(block, block->copied_bytes, fill_copy);
}

static void fill_channel_weights(const struct block *block, void *table)
{
    for (uint32_t channel = 0; channel < block->recipe->frame_stage.channels; channel++)
        ((float *)table)[channel] = block->recipe->channel_fft.gain;
}

static void fill_band_lanes(const struct block *block, void *table)
{
    struct frame_launch unused;

    band_lanes_fill(block->recipe, &unused, table);
}

static void lay_out_lines(struct block *block, void *context)
{
    struct launch *launch = context;
    const struct shape *shape = block->shape;
    uint64_t pairs = (uint64_t)block->recipe->background.rows * shape_pairs(shape);

    launch->decoders = append(block, launch->channels * sizeof(struct decoder), fill_decoders);
    launch->background = append(block, pairs * POINT_BYTES, fill_background);
    launch->taps = append(block, sizeof(float) * shape->taps * shape->resampled, fill_taps);
    launch->twiddles = append(
        block, (shape->fused.unpairing_at + unpairing_count(shape)) * POINT_BYTES, fill_twiddles);
    launch->first_twiddles =
        append(block, (uint64_t)shape->first_stage.unpairing_at * POINT_BYTES, fill_first_twiddles);
    launch->pattern =
        append_copy(block, block->recipe->fixed_pattern.table, (uint64_t)shape->bins * POINT_BYTES);
    launch->gains = append_copy(block, block->recipe->weighting.gains, shape->bins * sizeof(float));
    launch->window = append(
        block, sizeof(float) * max_u64(shape->size << shape->complex_window, window_floats(shape)),
        fill_window);
}

static void lay_out_frames(struct block *block, void *plan)
{
    struct frame_plan *frames = plan;
    struct frame_launch *launch = &frames->launch.frame;
    const struct recipe *recipe = block->recipe;
    const struct line_fft_step *line_fft = &recipe->line_fft;
    uint64_t lines = recipe->contract.kept.lines;

    for (struct across_plan *each = frames->across; each < frames->across + ACROSS_COUNT; each++) {
        if (!each->module)
            continue;
        block->shape = &each->module->shape;
        each->twiddles =
            append(block, (uint64_t)block->shape->fused.unpairing_at * POINT_BYTES, fill_twiddles);
    }
    frames->across[ACROSS_LINES].weights =
        append_copy(block, line_fft->weights, lines * sizeof(float));
    frames->across[ACROSS_CHANNELS].weights =
        append(block, recipe->frame_stage.channels * sizeof(float), fill_channel_weights);
    launch->turns = append_copy(block, line_fft->turns,
                                (uint64_t)line_fft->transmitters * line_fft->size * POINT_BYTES);
    launch->taps = append_copy(block, recipe->scan.taps, lines * sizeof(*launch->taps));
    launch->bands =
        append_copy(block, recipe->bands.table, recipe->bands.count * sizeof(*launch->bands));
    band_lanes_fill(recipe, launch, NULL);
    launch->band_lanes =
        append(block, launch->row_lanes * sizeof(struct band_lane), fill_band_lanes);
    launch->counts = append(block, sizeof(uint32_t) * 2 * MOST_LISTS * frames->workers, NULL);
    launch->mask =
        append_copy(block, recipe->detect.mask, recipe->frame_stage.result_values * sizeof(float));
}

static int upload(struct block *block, void (*lay_out)(struct block *, void *), void *plan,
                  void **tables, struct error *error)
{
    lay_out(block, plan);

    int result = device_allocate(tables, block->bytes, error);

    if (result < 0)
        return result;
    block->device = *tables;
    block->host = calloc(1, block->bytes);
    if (!block->host)
        return error_from_errno(error, "cannot plan a recipe");
    block->bytes = 0;
    lay_out(block, plan);

    cudaError_t code = device_upload(block->device, block->host, block->bytes);

    free(block->host);
    return check_cuda(code, "copy a recipe to the GPU", error);
}

int upload_line_tables(const struct recipe *recipe, const struct shape *shape,
                       struct launch *launch, void **tables, struct error *error)
{
    struct block block = {recipe, shape, .levels = levels_choose(recipe)};

    launch->decoder = levels_decoder(recipe, shape, &block.levels, 0);
    return upload(&block, lay_out_lines, launch, tables, error);
}

int frame_plan_upload_tables(struct frame_plan *frames, struct error *error)
{
    struct block block = {.recipe = frames->recipe};

    return upload(&block, lay_out_frames, frames, &frames->tables, error);
}
