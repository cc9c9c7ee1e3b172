/* Copies a recipe's tables to the GPU, with those that only the kernels need. */
#include "cuda/plan.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 256

/* Where each table lies in the block, after the recipe itself. */
struct block {
    uint64_t decoders;
    uint64_t window;
    uint64_t twiddles;
    uint64_t bytes;
};

static uint64_t window_floats(const struct recipe *recipe, uint64_t length)
{
    return recipe->complex_window ? 2 * length : length;
}

static uint32_t team_size(const struct backend_plan *plan)
{
    return plan->launch.points / FUSED_HELD(plan->launch.points);
}

static void fill_twiddles(const struct backend_plan *plan, float *twiddles)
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

        for (size_t kind = 0; kind < TWIDDLE_COUNT; kind++) {
            float *twiddle = twiddles + 2 * (kind * team_size(plan) + rank);

            twiddle[0] = (float)cos(2 * M_PI * turns[kind]);
            twiddle[1] = (float)-sin(2 * M_PI * turns[kind]);
        }
    }
}

static struct block lay_out(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    struct block block;

    block.decoders = round_up(recipe->bytes, TABLE_ALIGNMENT);
    block.window = round_up(block.decoders + recipe->output.channels * sizeof(struct step_decoder),
                            TABLE_ALIGNMENT);
    block.twiddles = round_up(
        block.window + window_floats(recipe, recipe->fft_size) * sizeof(float), TABLE_ALIGNMENT);
    block.bytes =
        block.twiddles + (plan->fused ? 2 * sizeof(float) * TWIDDLE_COUNT * team_size(plan) : 0);
    return block;
}

static void fill(const struct backend_plan *plan, const struct block *block, char *host)
{
    const struct recipe *recipe = plan->recipe;
    const float *weights = recipe_at(recipe, recipe->window);
    struct step_decoder *decoders = (struct step_decoder *)(host + block->decoders);
    float *window = (float *)(host + block->window);

    memcpy(host, recipe, recipe->bytes);
    for (uint32_t channel = 0; channel < recipe->output.channels; channel++)
        decoders[channel] = step_decoder_of(recipe, channel);
    for (uint64_t index = 0; index < window_floats(recipe, recipe->resampled); index++)
        window[index] = plan->launch.paired ? weights[index] / 2 : weights[index];
    if (plan->fused)
        fill_twiddles(plan, (float *)(host + block->twiddles));
}

static void point_into(struct backend_plan *plan, const struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    struct launch *launch = &plan->launch;
    char *tables = plan->tables;

    launch->decoders = (const struct step_decoder *)(tables + block->decoders);
    launch->window = (const float *)(tables + block->window);
    launch->twiddles = (const float *)(tables + block->twiddles);
    launch->tap_first = (const int32_t *)(tables + recipe->tap_first);
    launch->tap_weights = (const float *)(tables + recipe->tap_weights);
    if (recipe->background == BACKGROUND_TABLE)
        launch->background = (float *)(tables + recipe->background_table);
    if (recipe->fixed_pattern == FIXED_PATTERN_TABLE)
        launch->pattern = (float *)(tables + recipe->fixed_pattern_table);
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
