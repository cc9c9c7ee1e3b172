/* The double's cuFFT, which FFTW computes. */
#include "tests/double/inside.h"

#include <cufft.h>
#include <fftw3.h>

#define MAX_PLANS 4096

#define ENTER_CUFFT()                                                                              \
    do {                                                                                           \
        cudaError_t injected = double_enter(__func__);                                             \
        if (injected != cudaSuccess)                                                               \
            return injected <= (int)CUFFT_NOT_SUPPORTED ? (cufftResult)injected                    \
                                                        : CUFFT_INTERNAL_ERROR;                    \
    } while (0)

static struct plan {
    bool is_used;
    bool allocates;
    size_t points;
    size_t batch;
    fftwf_plan line;
    cudaStream_t stream;
    void *work;
} plans[MAX_PLANS];

struct transform {
    struct operation operation;
    const struct plan *plan;
    fftwf_complex *data;
};

static struct plan *plan_of(cufftHandle handle)
{
    REQUIRE(handle >= 0 && handle < MAX_PLANS && plans[handle].is_used);
    return &plans[handle];
}

static size_t work_bytes(const struct plan *plan)
{
    return plan->points * sizeof(cufftComplex);
}

cufftResult cufftCreate(cufftHandle *handle)
{
    ENTER_CUFFT();
    for (*handle = 0; plans[*handle].is_used; ++*handle)
        REQUIRE(*handle + 1 < MAX_PLANS);
    plans[*handle] = (struct plan){.is_used = true, .allocates = true};
    double_count_creation();
    double_count(&double_counts.cufft_plans, 1);
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    if (plan_of(plan)->line)
        fftwf_destroy_plan(plan_of(plan)->line);
    plan_of(plan)->is_used = false;
    double_count(&double_counts.objects, -1);
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int autoAllocate)
{
    ENTER_CUFFT();
    plan_of(plan)->allocates = autoAllocate;
    return CUFFT_SUCCESS;
}

cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch, size_t *workSize)
{
    ENTER_CUFFT();

    struct plan *made = plan_of(plan);

    REQUIRE(!made->allocates && !made->line && type == CUFFT_C2C);
    REQUIRE(nx > 1 && batch > 0 && (int64_t)nx * batch <= INT32_MAX);
    made->points = (size_t)nx;
    made->batch = (size_t)batch;
    *workSize = work_bytes(made);

    fftwf_complex *line = fftwf_alloc_complex(made->points);

    made->line = fftwf_plan_dft_1d(nx, line, line, FFTW_FORWARD, FFTW_ESTIMATE | FFTW_UNALIGNED);
    fftwf_free(line);
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream)
{
    ENTER_CUFFT();
    plan_of(plan)->stream = stream;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *workArea)
{
    ENTER_CUFFT();
    plan_of(plan)->work = workArea;
    return CUFFT_SUCCESS;
}

/* Most of a batch is unused in a small test, and zeros are their own transform. */
static bool is_zero(const struct plan *plan, const float *row)
{
    return row[0] == 0 && !memcmp(row, row + 1, work_bytes(plan) - sizeof(*row));
}

static void run_transform(struct operation *operation)
{
    const struct transform *transform = (const struct transform *)operation;
    const struct plan *plan = transform->plan;

    memset(plan->work, 0xff, work_bytes(plan));
    for (size_t row = 0; row < plan->batch; row++) {
        fftwf_complex *line = transform->data + row * plan->points;

        if (!is_zero(plan, *line))
            fftwf_execute_dft(plan->line, line, line);
    }
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *idata, cufftComplex *odata, int direction)
{
    ENTER_CUFFT();

    const struct plan *made = plan_of(plan);
    struct transform transform = {{.run = run_transform}, made, (fftwf_complex *)idata};

    REQUIRE(made->line && idata == odata && direction == CUFFT_FORWARD);
    REQUIRE(double_place(idata, made->batch * work_bytes(made)) == PLACE_DEVICE);
    REQUIRE(double_place(made->work, work_bytes(made)) == PLACE_DEVICE);
    double_count(&double_counts.transforms, 1);
    double_queue(made->stream, &transform.operation, sizeof(transform));
    return CUFFT_SUCCESS;
}
