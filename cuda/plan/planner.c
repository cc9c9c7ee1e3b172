/* Makes and frees plans. */
#include "cuda/plan/shape.h"
#include "cuda/plan/tables.h"
#include "cuda/plan/tile.h"

#include <stdlib.h>

static void describe_recipe(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const struct contract *contract = &recipe->contract;
    const struct geometry *input = &contract->input;
    const struct shape *shape = &plan->shape;
    uint64_t codes = (uint64_t)input->samples * input->channels * shape_components(shape);

    plan->launch = (struct launch){
        .recipe = *recipe,
        .channels = contract->output.channels,
        .weight = (float)average_weight(&recipe->average, contract->run_lines),
        .dense = shape->interleaved == input->channels &&
                 codes * shape_code_bits(shape) == input->line_bits &&
                 codes % shape->group_codes == 0 && contract->kept.samples == input->samples,
    };
}

/* Complex to complex whatever the input: a real transform may mix two lines, and so their NaNs. */
static int make_cufft_plans(struct backend_plan *plan, uint64_t *work_bytes, struct error *error)
{
    cufftResult code = CUFFT_SUCCESS;

    while (code == CUFFT_SUCCESS && plan->cufft_count < plan->backend->options.workers) {
        cufftHandle *handle = &plan->cufft[plan->cufft_count];
        size_t bytes = 0;

        code = cufftCreate(handle);
        if (code != CUFFT_SUCCESS)
            break;
        plan->cufft_count++;
        code = cufftSetAutoAllocation(*handle, 0);
        if (code == CUFFT_SUCCESS)
            code = cufftMakePlan1d(*handle, (int)plan->shape.points, CUFFT_C2C, (int)plan->batch,
                                   &bytes);
        *work_bytes = max_u64(*work_bytes, bytes);
    }
    return check_cufft(code, "plan a transform", error);
}

static int bind_cufft_plans(const struct backend_plan *plan, struct error *error)
{
    cufftResult code = CUFFT_SUCCESS;

    for (uint32_t worker = 0; code == CUFFT_SUCCESS && worker < plan->cufft_count; worker++) {
        void *work = plan_buffer(plan, BUFFER_CUFFT_WORK, worker);

        code = cufftSetStream(plan->cufft[worker], plan->backend->workers[worker].stream);
        if (code == CUFFT_SUCCESS && work)
            code = cufftSetWorkArea(plan->cufft[worker], work);
    }
    return check_cufft(code, "plan a transform", error);
}

static int fill_plan(struct backend_plan *plan, struct error *error)
{
    uint64_t bytes[BUFFER_COUNT] = {0};
    const struct cudaDeviceProp *gpu = &plan->backend->gpu;
    struct gpu_limits limits = {gpu->sharedMemPerBlockOptin, gpu->sharedMemPerMultiprocessor};
    int result = shape_choose(plan->recipe, &limits, &plan->shape, error);

    if (result == 0)
        result = module_hold(plan->backend, &plan->shape, &plan->module, error);
    if (result == 0 && plan->shape.first_stage.passes) {
        struct shape first = shape_of_first_stage(&plan->shape);

        result = module_hold(plan->backend, &first, &plan->first_stage, error);
    }
    if (result < 0)
        return result;
    describe_recipe(plan);
    plan_choose_tile(plan, bytes);
    result = plan_upload_tables(plan, error);
    if (result == 0 && plan_uses_cufft(plan) && plan->shape.points > 1)
        result = make_cufft_plans(plan, &bytes[BUFFER_CUFFT_WORK], error);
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
    for (uint32_t worker = 0; worker < plan->cufft_count; worker++)
        (void)cufftDestroy(plan->cufft[worker]);
    for (int kind = 0; kind < BUFFER_COUNT; kind++)
        buffers_release(plan->backend, plan->buffers[kind]);
    if (plan->tables)
        (void)cudaFree(plan->tables);
    module_release(plan->backend, plan->module);
    module_release(plan->backend, plan->first_stage);
    free(plan);
}
