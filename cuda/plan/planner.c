/* Makes and frees plans. */
#include "cuda/plan/fused.h"
#include "cuda/plan/tables.h"
#include "cuda/plan/tile.h"

#include <stdlib.h>

/* What the kernels around cuFFT can do. */
#define GENERAL_STEPS                                                                              \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(resample) | STEP_BIT(window) |             \
     STEP_BIT(transform) | STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) |        \
     STEP_BIT(average) | STEP_BIT(scale) | STEP_BIT(encode))

static void describe_recipe(const struct recipe *recipe, struct launch *launch)
{
    const struct contract *contract = &recipe->contract;
    struct geometry *input = &launch->recipe.contract.input;
    uint32_t size = recipe->transform.size;

    launch->recipe = *recipe;
    input->planar = input->planar && input->channels > 1;
    launch->channels = contract->output.channels;
    /* Bins past the middle come from a complex transform, which spares the kernels a mirror. */
    launch->paired = !recipe->transform.is_complex && size % 2 == 0 &&
                     recipe->bins.first + contract->output.samples <= size / 2 + 1;
    launch->points = launch->paired ? size / 2 : size;
    launch->code_bits = code_bits_of(input->format.type);
    launch->group_codes = format_group_samples(input->format);
    launch->value_bytes = format_sample_bits(contract->output.format) / 8;

    uint64_t codes = (uint64_t)input->samples * input->channels * launch_components(launch);

    launch->dense = !input->planar && codes * launch->code_bits == input->line_bits &&
                    codes % launch->group_codes == 0 && contract->kept.samples == input->samples;
}

static int load_kernels(const struct backend_plan *plan, struct error *error)
{
    const struct cudaDeviceProp *gpu = &plan->backend->gpu;
    int result = 0;

    for (int kernel = 0; result == 0 && kernel < KERNEL_COUNT; kernel++)
        result = check_kernel(kernel_address(kernel), gpu, error);
    if (result < 0 || !plan->fused)
        return result;
    result = check_kernel(plan->fused, gpu, error);
    if (result < 0)
        return result;
    /* The GPU's limit rather than this plan's need, since other plans launch the same kernel. */
    return check_cuda(cudaFuncSetAttribute(plan->fused, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           (int)gpu->sharedMemPerBlockOptin),
                      "give a kernel its shared memory", error);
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
            code = cufftMakePlan1d(*handle, (int)plan->launch.points, CUFFT_C2C, (int)plan->batch,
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

    describe_recipe(plan->recipe, &plan->launch);
    plan_choose_fused(plan);
    plan_choose_tile(plan, bytes);

    int result = load_kernels(plan, error);

    if (result == 0)
        result = plan_upload_tables(plan, error);
    if (result == 0 && !plan->fused && plan->launch.points > 1)
        result = make_cufft_plans(plan, &bytes[BUFFER_CUFFT_WORK], error);
    for (int kind = 0; result == 0 && kind < BUFFER_COUNT; kind++)
        if (bytes[kind] > 0)
            result = buffers_hold(plan->backend, kind, bytes[kind], &plan->buffers[kind], error);
    return result < 0 ? result : bind_cufft_plans(plan, error);
}

int backend_plan(struct backend *backend, const struct recipe *recipe, struct backend_plan **plan,
                 struct error *error)
{
    if (recipe_check_steps(recipe, GENERAL_STEPS, "the CUDA engine", error) < 0)
        return -ENOTSUP;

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
    free(plan);
}
