/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#include "cuda/plan/tables.h"

#include <stdlib.h>

#define TABLE_ALIGNMENT 256

/* The tables, one after another: made on the host, and then copied to the GPU. */
struct block {
    char *host;
    char *device;
    uint64_t bytes;
};

static uint64_t window_floats(const struct recipe *recipe, uint64_t length)
{
    return recipe->window.is_complex ? 2 * length : length;
}

static size_t twiddle_count(const struct backend_plan *plan)
{
    if (plan->fused)
        return (size_t)TWIDDLE_COUNT * plan_team(plan);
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

    for (uint32_t rank = 0; rank < plan_team(plan); rank++) {
        double second = (double)(rank % held) / (double)min_u64((uint64_t)held * held, points);
        double third = (double)rank / points;
        const double turns[TWIDDLE_COUNT] = {
            [TWIDDLE_SECOND_PASS] = second,  [TWIDDLE_SECOND_PASS_4] = 4 * second,
            [TWIDDLE_THIRD_PASS] = third,    [TWIDDLE_THIRD_PASS_4] = 4 * third,
            [TWIDDLE_UNPAIRING] = third / 2,
        };

        for (size_t kind = 0; kind < TWIDDLE_COUNT; kind++)
            set_twiddle(twiddles, kind * plan_team(plan) + rank, turns[kind]);
    }
}

/* Returns where the GPU will have the table. It is a copy of `from`, or zeros if that is NULL. */
static void *append(struct block *block, const void *from, uint64_t bytes)
{
    uint64_t start = block->bytes;

    block->bytes = round_up(start + bytes, TABLE_ALIGNMENT);
    if (!block->host)
        return NULL;
    if (from)
        memcpy(block->host + start, from, bytes);
    return block->device + start;
}

static float *on_host(const struct block *block, const float *table)
{
    return (float *)(block->host + ((const char *)table - block->device));
}

/* Before there is memory, this only counts its bytes. */
static void lay_out(struct backend_plan *plan, struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    const struct geometry *output = &recipe->contract.output;
    const struct resample_step *resample = &recipe->resample;
    struct launch *launch = &plan->launch;

    block->bytes = 0;
    launch->decoders =
        append(block, recipe_decoder(recipe, 0), output->channels * sizeof(struct step_decoder));
    if (recipe->background.kind == BACKGROUND_TABLE)
        launch->background = append(block, recipe_at(recipe, recipe->background.table),
                                    plan_line_floats(plan) * sizeof(float));
    launch->tap_first = append(block, recipe_at(recipe, resample->first),
                               resample->taps ? resample->length * sizeof(int32_t) : 0);
    launch->tap_weights = append(
        block, NULL, round_up(resample->taps, TAPS_TOGETHER) * resample->length * sizeof(float));
    launch->twiddles = append(block, NULL, twiddle_count(plan) * POINT_BYTES);
    if (recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE)
        launch->pattern = append(block, recipe_at(recipe, recipe->fixed_pattern.table),
                                 output->samples * POINT_BYTES);
    launch->window =
        append(block, NULL, window_floats(recipe, recipe->transform.size) * sizeof(float));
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

/* The tables that are no plain copies of the recipe's. */
static void fill(const struct backend_plan *plan, const struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    const float *weights = recipe_at(recipe, recipe->window.table);
    float *window = on_host(block, plan->launch.window);
    float *twiddles = on_host(block, plan->launch.twiddles);

    for (uint64_t index = 0; plan->launch.background && index < plan_line_floats(plan); index++) {
        float *value = on_host(block, plan->launch.background) + index;
        size_t component = recipe->contract.input.format.is_complex ? index % 2 : 0;

        *value = (float)(*value + recipe->background.level[component]);
    }
    fill_taps(recipe, on_host(block, plan->launch.tap_weights));
    for (uint64_t index = 0; index < window_floats(recipe, recipe->resample.length); index++)
        window[index] = plan->launch.paired ? weights[index] / 2 : weights[index];
    if (plan->fused)
        fill_fused_twiddles(plan, twiddles);
    for (size_t index = 0; !plan->fused && index < twiddle_count(plan); index++)
        set_twiddle(twiddles, index, (double)index / recipe->transform.size);
}

int plan_upload_tables(struct backend_plan *plan, struct error *error)
{
    struct block block = {0};

    lay_out(plan, &block);

    int result = device_allocate(&plan->tables, block.bytes, error);

    if (result < 0)
        return result;
    block.device = plan->tables;
    block.host = calloc(1, block.bytes);
    if (!block.host)
        return error_from_errno(error, "cannot plan a recipe");
    lay_out(plan, &block);
    fill(plan, &block);

    cudaError_t code = device_upload(block.device, block.host, block.bytes);

    free(block.host);
    return check_cuda(code, "copy a recipe to the GPU", error);
}
