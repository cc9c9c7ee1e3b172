/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#include "cuda/plan/tables.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 256

/* Where each table lies in the block. */
struct block {
    uint64_t decoders;
    uint64_t background;
    uint64_t tap_first;
    uint64_t tap_weights;
    uint64_t window;
    uint64_t twiddles;
    uint64_t pattern;
    uint64_t bytes;
};

static uint64_t window_floats(const struct recipe *recipe, uint64_t length)
{
    return recipe->window.is_complex ? 2 * length : length;
}

static uint32_t team_size(const struct backend_plan *plan)
{
    return plan->launch.points / FUSED_HELD(plan->launch.points);
}

static size_t twiddle_count(const struct backend_plan *plan)
{
    if (plan->fused)
        return (size_t)TWIDDLE_COUNT * team_size(plan);
    return plan->launch.paired ? plan->recipe->bins.first + plan->recipe->contract.output.samples
                               : 0;
}

static void set_twiddle(float *twiddles, size_t index, double turns)
{
    twiddles[2 * index] = (float)cos(2 * M_PI * turns);
    twiddles[2 * index + 1] = (float)-sin(2 * M_PI * turns);
}

static void fill_fused_twiddles(const struct backend_plan *plan, float *twiddles)
{
    uint32_t points = plan->launch.points;
    uint32_t held = FUSED_HELD(points);

    for (uint32_t rank = 0; rank < team_size(plan); rank++) {
        double second = (double)(rank % held) / (double)min_u64((uint64_t)held * held, points);
        double third = (double)rank / points;
        const double turns[TWIDDLE_COUNT] = {
            [TWIDDLE_SECOND_PASS] = second,  [TWIDDLE_SECOND_PASS_4] = 4 * second,
            [TWIDDLE_THIRD_PASS] = third,    [TWIDDLE_THIRD_PASS_4] = 4 * third,
            [TWIDDLE_UNPAIRING] = third / 2,
        };

        for (size_t kind = 0; kind < TWIDDLE_COUNT; kind++)
            set_twiddle(twiddles, kind * team_size(plan) + rank, turns[kind]);
    }
}

static uint64_t background_bytes(const struct backend_plan *plan)
{
    bool has_table = plan->recipe->background.kind == BACKGROUND_TABLE;

    return has_table
               ? sizeof(float) * plan->recipe->contract.length * launch_components(&plan->launch)
               : 0;
}

static uint64_t pattern_bytes(const struct recipe *recipe)
{
    bool has_table = recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE;

    return has_table ? 2 * sizeof(float) * recipe->contract.output.samples : 0;
}

static uint64_t tap_first_bytes(const struct recipe *recipe)
{
    return recipe->resample.taps ? sizeof(int32_t) * recipe->resample.length : 0;
}

static uint64_t append(struct block *block, uint64_t bytes)
{
    uint64_t start = block->bytes;

    block->bytes = round_up(start + bytes, TABLE_ALIGNMENT);
    return start;
}

static struct block lay_out(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    struct block block = {0};

    block.decoders = append(&block, recipe->contract.output.channels * sizeof(struct step_decoder));
    block.background = append(&block, background_bytes(plan));
    block.tap_first = append(&block, tap_first_bytes(recipe));
    block.tap_weights = append(&block, round_up(recipe->resample.taps, TAPS_TOGETHER) *
                                           recipe->resample.length * sizeof(float));
    block.twiddles = append(&block, 2 * sizeof(float) * twiddle_count(plan));
    block.pattern = append(&block, pattern_bytes(recipe));
    block.window = append(&block, window_floats(recipe, recipe->transform.size) * sizeof(float));
    return block;
}

static void fill_taps(const struct recipe *recipe, float *grouped)
{
    const float *weights = recipe_at(recipe, recipe->resample.weights);
    size_t count = recipe->resample.length;

    for (size_t tap = 0; tap < recipe->resample.taps; tap++)
        for (size_t j = 0; j < count; j++)
            grouped[(tap / TAPS_TOGETHER * count + j) * TAPS_TOGETHER + tap % TAPS_TOGETHER] =
                weights[tap * count + j];
}

static void fill(const struct backend_plan *plan, const struct block *block, char *host)
{
    const struct recipe *recipe = plan->recipe;
    const float *weights = recipe_at(recipe, recipe->window.table);
    float *window = (float *)(host + block->window);
    float *twiddles = (float *)(host + block->twiddles);

    memcpy(host + block->decoders, recipe_decoder(recipe, 0),
           recipe->contract.output.channels * sizeof(struct step_decoder));
    memcpy(host + block->background, recipe_at(recipe, recipe->background.table),
           background_bytes(plan));
    memcpy(host + block->tap_first, recipe_at(recipe, recipe->resample.first),
           tap_first_bytes(recipe));
    memcpy(host + block->pattern, recipe_at(recipe, recipe->fixed_pattern.table),
           pattern_bytes(recipe));
    fill_taps(recipe, (float *)(host + block->tap_weights));
    for (uint64_t index = 0; index < window_floats(recipe, recipe->resample.length); index++)
        window[index] = plan->launch.paired ? weights[index] / 2 : weights[index];
    if (plan->fused)
        fill_fused_twiddles(plan, twiddles);
    for (size_t index = 0; !plan->fused && index < twiddle_count(plan); index++)
        set_twiddle(twiddles, index, (double)index / recipe->transform.size);
}

static void point_into(struct backend_plan *plan, const struct block *block)
{
    struct launch *launch = &plan->launch;
    char *tables = plan->tables;

    launch->decoders = (const struct step_decoder *)(tables + block->decoders);
    launch->window = (const float *)(tables + block->window);
    launch->twiddles = (const float *)(tables + block->twiddles);
    launch->tap_first = (const int32_t *)(tables + block->tap_first);
    launch->tap_weights = (const float *)(tables + block->tap_weights);
    if (background_bytes(plan))
        launch->background = (float *)(tables + block->background);
    if (pattern_bytes(plan->recipe))
        launch->pattern = (float *)(tables + block->pattern);
}

int plan_upload_tables(struct backend_plan *plan, struct error *error)
{
    struct block block = lay_out(plan);
    int result = device_allocate(&plan->tables, block.bytes, error);

    if (result < 0)
        return result;

    char *host = calloc(1, block.bytes);

    if (!host)
        return error_from_errno(error, "cannot plan a recipe");
    fill(plan, &block, host);
    point_into(plan, &block);

    /* A copy from pageable memory may return before it lands, and workers use other streams. */
    cudaError_t code = cudaMemcpyAsync(plan->tables, host, block.bytes, cudaMemcpyHostToDevice,
                                       cudaStreamPerThread);

    if (code == cudaSuccess)
        code = cudaStreamSynchronize(cudaStreamPerThread);
    free(host);
    return check_cuda(code, "copy a recipe to the GPU", error);
}
