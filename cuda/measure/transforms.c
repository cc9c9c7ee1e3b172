/* The kernels' limit: cuFFT's transforms of a recipe's lines, with nothing around them. */
#include "cuda/measure/transforms.h"

#include "common/recipe/recipe.h"
#include "cuda/measure/data.h"
#include "cuda/measure/timing.h"

#include <cufft.h>

#define LEAST_POINTS 2

/* One batch, out of place. */
struct transforms {
    struct backend *backend;
    bool is_complex;
    uint32_t points;
    uint64_t batch;
    cufftHandle plan;
    void *in;
    void *out;
    void *work;
};

static int run_batches(void *context, uint64_t steps, struct error *error)
{
    const struct transforms *test = context;
    cufftResult code = CUFFT_SUCCESS;

    for (uint64_t step = 0; code == CUFFT_SUCCESS && step < steps; step++)
        code = test->is_complex ? cufftExecC2C(test->plan, test->in, test->out, CUFFT_FORWARD)
                                : cufftExecR2C(test->plan, test->in, test->out);

    int result = check_cufft(code, "run a transform", error);

    return result < 0 ? result
                      : device_wait(test->backend, &test->backend->workers[0], true, error);
}

static int make_lines(struct transforms *test, struct error *error)
{
    uint64_t in = test->points * (test->is_complex ? sizeof(cufftComplex) : sizeof(cufftReal));
    uint64_t out = (test->is_complex ? test->points : test->points / 2 + 1) * sizeof(cufftComplex);

    test->batch = divide_up(measure_most_bytes(test->backend), in + out);

    int result = device_allocate(&test->in, test->batch * in, error);

    if (result == 0)
        result = device_allocate(&test->out, test->batch * out, error);
    return result < 0 ? result
                      : measure_fill_device(test->backend, test->in, test->batch * in, error);
}

static int make_plan(struct transforms *test, struct error *error)
{
    size_t work_bytes = 0;
    cufftResult code = cufftSetAutoAllocation(test->plan, 0);

    if (code == CUFFT_SUCCESS)
        code =
            cufftMakePlan1d(test->plan, (int)test->points, test->is_complex ? CUFFT_C2C : CUFFT_R2C,
                            (int)test->batch, &work_bytes);
    if (code == CUFFT_SUCCESS)
        code = cufftSetStream(test->plan, test->backend->workers[0].stream);

    int result = check_cufft(code, "plan a transform", error);

    if (result < 0 || work_bytes == 0)
        return result;
    result = device_allocate(&test->work, work_bytes, error);
    return result < 0
               ? result
               : check_cufft(cufftSetWorkArea(test->plan, test->work), "plan a transform", error);
}

int measure_transforms(struct backend *backend, const struct recipe *recipe, double *seconds,
                       struct error *error)
{
    struct transforms test = {
        .backend = backend,
        .is_complex = recipe->transform.is_complex,
        .points = (uint32_t)max_u64(recipe->transform.size, LEAST_POINTS),
    };
    int result = check_cufft(cufftCreate(&test.plan), "plan a transform", error);

    if (result < 0)
        return result;
    result = make_lines(&test, error);
    if (result == 0)
        result = make_plan(&test, error);
    if (result == 0)
        result = measure_rounds(run_batches, &test, seconds, error);
    if (result == 0)
        *seconds *= contract_mean_lines(&recipe->contract) * recipe->contract.output.channels /
                    (double)test.batch;
    (void)cufftDestroy(test.plan);
    measure_free(test.work);
    measure_free(test.out);
    measure_free(test.in);
    return result;
}
