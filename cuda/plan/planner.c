/* Makes and frees plans. */
#include "common/recipe/extremes.h"
#include "cuda/plan/shape.h"
#include "cuda/plan/tables.h"
#include "cuda/plan/tile.h"

#include <stdlib.h>

#define CUDA_STEPS                                                                                 \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(resample) | STEP_BIT(window) |             \
     STEP_BIT(transform) | STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) |        \
     STEP_BIT(line_fft) | STEP_BIT(channel_fft) | STEP_BIT(scan) | STEP_BIT(combine) |             \
     STEP_BIT(average) | STEP_BIT(repeats) | STEP_BIT(bands) | STEP_BIT(scale) |                   \
     STEP_BIT(encode) | STEP_BIT(detect) | STEP_BIT(frame_stage) | STEP_BIT(polyphase) |           \
     STEP_BIT(bypass) | STEP_BIT(weighting))

static struct launch describe_recipe(const struct recipe *recipe, const struct shape *shape)
{
    const struct contract *contract = &recipe->contract;
    const struct geometry *input = &contract->input;
    uint64_t codes = (uint64_t)input->samples * input->channels * shape_components(shape);

    return (struct launch){
        .recipe = *recipe,
        .channels = contract->output.channels,
        .weight = (float)average_weight(&recipe->average, contract->run_lines),
        .dense = shape->interleaved == input->channels &&
                 codes * shape_code_bits(shape) == input->line_bits &&
                 codes % shape->group_codes == 0 && contract->kept.samples == input->samples,
    };
}

static int bind_cufft_plans(const struct backend_plan *plan, struct error *error)
{
    const struct buffers *work = plan->buffers[BUFFER_CUFFT_WORK];
    int result = cufft_plans_bind(&plan->cufft, plan->backend, work, error);

    for (enum across kind = 0; result == 0 && plan->frames && kind < ACROSS_COUNT; kind++)
        result = cufft_plans_bind(&plan->frames->across[kind].cufft, plan->backend, work, error);
    return result;
}

/* Whether nothing comes between the line stage and its runs, but for products of channels. */
static bool starts_with_runs(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    return contract_has_runs(contract) && !contract->whole_frames && !recipe->channel_fft.size &&
           recipe->combine.kind != COMBINE_SUM &&
           (recipe->average.mode == AVERAGE_MEAN || recipe->average.mode == AVERAGE_MAX);
}

/* Leaves the plan with the recipe's line stage, which where it can makes a tree's first level too.
 */
static int split_stages(struct backend_plan *plan, struct error *error)
{
    plan->frames = calloc(1, sizeof(*plan->frames));
    if (plan->frames)
        plan->frames->recipe = plan->recipe;
    if (!plan->frames || !(plan->frames->line_stage = recipe_line_stage(plan->recipe)))
        return error_from_errno(error, "cannot plan a recipe");
    if (starts_with_runs(plan->recipe) && plan->recipe->combine.kind == COMBINE_NONE) {
        plan->frames->line_stage->contract.run_lines = plan->recipe->contract.run_lines;
        plan->frames->line_stage->contract.sums.rule = plan->recipe->contract.sums.rule;
    }
    plan->recipe = plan->frames->line_stage;
    return 0;
}

static bool has_long_products(const struct recipe *recipe)
{
    return statistic_is_cross(recipe->average.statistic) && starts_with_runs(recipe) &&
           recipe->contract.run_lines >= LEAST_PRODUCT_LINES;
}

/* Makes the shape sum the products of channels, where it can. Returns whether it does. */
static bool add_products(const struct backend_plan *plan, struct shape *shape)
{
    struct gpu_limits limits = device_limits(plan->backend);

    return plan->frames && has_long_products(plan->frames->recipe) &&
           shape_add_products(shape, plan->frames->recipe, &limits);
}

/* The kernels and tables of the line stage, or of its steps after the filter. */
static int plan_transform(struct backend_plan *plan, const struct recipe *recipe,
                          struct error *error)
{
    plan->launch = describe_recipe(recipe, &plan->shape);
    plan->launch.is_bounded = recipe_is_bounded(plan->recipe);

    int result = module_hold(plan->backend, &plan->shape, &plan->module, error);

    if (result == 0 && plan->shape.first_stage.passes) {
        struct shape first = shape_of_first_stage(&plan->shape);

        result = module_hold(plan->backend, &first, &plan->first_stage, error);
    }
    return result < 0
               ? result
               : upload_line_tables(recipe, &plan->shape, &plan->launch, &plan->tables, error);
}

static int plan_filter(struct backend_plan *plan, const struct shape *shape, struct error *error)
{
    struct filter_plan *filter = &plan->filter;

    filter->launch = describe_recipe(plan->recipe, shape);
    filter->launch.tap_bytes = filter_tap_bytes(shape, &filter->launch);

    int result = module_hold(plan->backend, shape, &filter->module, error);

    return result < 0
               ? result
               : upload_line_tables(plan->recipe, shape, &filter->launch, &filter->tables, error);
}

/* With one tap the plan has its shape, and keeps that unless sorting the channels is better. */
static int try_filter(struct backend_plan *plan, struct error *error)
{
    struct gpu_limits limits = device_limits(plan->backend);
    struct shape filter = shape_of_filter(plan->recipe);
    struct recipe *later = filter_later_steps(plan->recipe, &filter);

    if (!later)
        return error_from_errno(error, "cannot plan a recipe");

    struct shape shape = shape_choose(later, true, &limits);

    add_products(plan, &shape);

    bool filters = !filter.gathered || shape_gains_by_sorting(&plan->shape, &filter, &shape);

    if (filters)
        plan->shape = shape;

    int result = plan_transform(plan, filters ? later : plan->recipe, error);

    free(later);
    return result == 0 && filters ? plan_filter(plan, &filter, error) : result;
}

static int plan_line_stage(struct backend_plan *plan, struct error *error)
{
    const struct contract *contract = &plan->recipe->contract;
    struct gpu_limits limits = device_limits(plan->backend);

    if (contract->taps > 1) {
        bool wants_products = plan->frames && has_long_products(plan->frames->recipe);
        /* Spectra that pass through memory cost as much as filtered lines do. */
        bool is_fused = shape_of_bank(plan->recipe, &limits, &plan->shape) &&
                        (!wants_products || add_products(plan, &plan->shape));

        return is_fused ? plan_transform(plan, plan->recipe, error) : try_filter(plan, error);
    }
    plan->shape = shape_choose(plan->recipe, false, &limits);
    if (!add_products(plan, &plan->shape) &&
        shape_can_be_sorted(&plan->shape, contract->output.channels))
        return try_filter(plan, error);
    return plan_transform(plan, plan->recipe, error);
}

/* For a line stage that makes the first level of the frame stage's tree. */
static void plan_first_sums(struct backend_plan *plan)
{
    uint32_t least = LEAST_SLICE_LINES;

    if (plan->shape.products.lanes) {
        least = LEAST_PRODUCT_LINES;
        plan->launch.recipe.combine = plan->frames->recipe->combine;
        plan->launch.recipe.contract.output.line_bits = 8 * shape_terms_bytes(&plan->shape);
    }
    plan->frames->summed_lines = (uint32_t)min_u64(least, plan->tile_lines);
}

static int fill_plan(struct backend_plan *plan, struct error *error)
{
    uint64_t bytes[BUFFER_COUNT] = {0};
    int result = recipe_check_steps(plan->recipe, CUDA_STEPS, "the CUDA engine", error);

    if (result == 0 && recipe_has_frame_stage(plan->recipe))
        result = split_stages(plan, error);
    if (result == 0)
        result = plan_line_stage(plan, error);
    if (result < 0)
        return result;
    plan_choose_tile(plan, bytes);
    if (plan->frames && plan->shape.averages)
        plan_first_sums(plan);
    if (plan_uses_cufft(plan) && plan->shape.points > 1)
        result = cufft_plans_make(&plan->cufft, plan->backend, plan->shape.points,
                                  plan->cufft.batch, &bytes[BUFFER_CUFFT_WORK], error);
    if (result == 0 && plan->frames)
        result = frame_plan_fill(plan->frames, plan->backend, bytes, error);
    if (result == 0 && plan->frames)
        result = frame_plan_upload_tables(plan->frames, error);
    for (int kind = 0; result == 0 && kind < BUFFER_COUNT; kind++)
        if (bytes[kind] > 0)
            result = buffers_hold(plan->backend, kind, bytes[kind], &plan->buffers[kind], error);
    return result < 0 ? result : bind_cufft_plans(plan, error);
}

int backend_plan(struct backend *backend, const struct recipe *recipe, struct backend_plan **plan,
                 struct error *error)
{
    struct backend_plan *made = calloc(1, sizeof(*made));

    if (!made)
        return error_from_errno(error, "cannot plan a recipe");
    made->backend = backend;
    made->recipe = recipe;

    int result = fill_plan(made, error);

    if (result < 0)
        backend_plan_free(made);
    else
        *plan = made;
    return result;
}

void backend_plan_free(struct backend_plan *plan)
{
    if (!plan)
        return;
    cufft_plans_free(&plan->cufft);
    frame_plan_free(plan->frames, plan->backend);
    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        buffers_release(plan->backend, plan->buffers[kind]);
    if (plan->tables)
        (void)cudaFree(plan->tables);
    if (plan->filter.tables)
        (void)cudaFree(plan->filter.tables);
    module_release(plan->backend, plan->filter.module);
    module_release(plan->backend, plan->module);
    module_release(plan->backend, plan->first_stage);
    free(plan);
}
