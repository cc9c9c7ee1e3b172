/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#include "cuda/plan/tables.h"

#include "common/recipe/extremes.h"
#include "cuda/plan/levels.h"
#include "cuda/plan/passes.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 256

/* The tables, one after another: counted, then made on the host, and then copied to the GPU. */
struct block {
    const struct recipe *recipe;
    const struct shape *shape;
    struct levels_plan levels;
    char *host;
    char *device;
    uint64_t bytes;
};

/* Returns where the GPU will have the table. `fill` gets zeros. */
static void *append(struct block *block, uint64_t bytes, void (*fill)(const struct block *, void *))
{
    uint64_t start = block->bytes;

    block->bytes = round_up(start + bytes, TABLE_ALIGNMENT);
    if (!block->host || bytes == 0)
        return NULL;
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

    for (size_t index = 0; index < count; index++)
        ((float *)table)[index] = levels_background(block->recipe, &block->levels, index);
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

            entry[at / together * shape->resampled * together + at % together] +=
                weights[tap * (size_t)shape->resampled + j];
        }
        entry[0] = step_float_of_bits(sizeof(float) * first * shape_components(shape));
    }
}

static void fill_window(const struct block *block, void *table)
{
    const struct shape *shape = block->shape;
    const float *weights = recipe_at(block->recipe, block->recipe->window.table);
    double factor = block->levels.scale / (shape->paired ? 2 : 1);

    for (size_t index = 0; index < (size_t)shape->resampled << shape->complex_window; index++)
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
    return fused->passes ? fused->pass[fused->passes - 1].done : shape->points / 2 + 1;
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

static void fill_pattern(const struct block *block, void *table)
{
    memcpy(table, recipe_at(block->recipe, block->recipe->fixed_pattern.table),
           (size_t)block->shape->bins * POINT_BYTES);
}

static void lay_out(struct block *block, struct launch *launch)
{
    const struct shape *shape = block->shape;
    uint64_t pairs = shape->background == BACKGROUND_TABLE ? shape_pairs(shape) : 0;
    uint64_t bins = shape->pattern == FIXED_PATTERN_TABLE ? shape->bins : 0;

    block->bytes = 0;
    launch->decoders = append(block, launch->channels * sizeof(struct decoder), fill_decoders);
    launch->background = append(block, pairs * POINT_BYTES, fill_background);
    launch->taps = append(block, sizeof(float) * shape->taps * shape->resampled, fill_taps);
    launch->twiddles = append(
        block, (shape->fused.unpairing_at + unpairing_count(shape)) * POINT_BYTES, fill_twiddles);
    launch->first_twiddles =
        append(block, (uint64_t)shape->first_stage.unpairing_at * POINT_BYTES, fill_first_twiddles);
    launch->pattern = append(block, bins * POINT_BYTES, fill_pattern);
    launch->window =
        append(block, sizeof(float) * shape->size << shape->complex_window, fill_window);
}

int plan_upload_tables(struct backend_plan *plan, struct error *error)
{
    struct block block = {plan->recipe, &plan->shape, .levels = levels_choose(plan->recipe)};

    plan->launch.decoder = levels_decoder(plan->recipe, &plan->shape, &block.levels, 0);
    plan->launch.is_bounded = recipe_is_bounded(plan->recipe);
    lay_out(&block, &plan->launch);

    int result = device_allocate(&plan->tables, block.bytes, error);

    if (result < 0)
        return result;
    block.device = plan->tables;
    block.host = calloc(1, block.bytes);
    if (!block.host)
        return error_from_errno(error, "cannot plan a recipe");
    lay_out(&block, &plan->launch);

    cudaError_t code = device_upload(block.device, block.host, block.bytes);

    free(block.host);
    return check_cuda(code, "copy a recipe to the GPU", error);
}
