/* The double's cuFFT, which FFTW computes. */
#include "tests/double/inside.h"

#include <cufft.h>
#include <fftw3.h>

#define MAX_PLANS 4096
#define PLANNING (FFTW_ESTIMATE | FFTW_UNALIGNED) /* and in place, in a row of the output */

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
    bool is_real;
    bool is_whole; /* `line` does the whole batch, in place */
    size_t points;
    size_t batch;
    fftwf_plan line;
    cudaStream_t stream;
    void *work;
} plans[MAX_PLANS];

struct transform {
    struct operation operation;
    const struct plan *plan;
    float *in;
    fftwf_complex *out;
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

/* Of one row. */
static size_t input_floats(const struct plan *plan)
{
    return plan->is_real ? plan->points : 2 * plan->points;
}

static size_t output_bins(const struct plan *plan)
{
    return plan->is_real ? plan->points / 2 + 1 : plan->points;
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

    REQUIRE(!made->allocates && !made->line && (type == CUFFT_C2C || type == CUFFT_R2C));
    REQUIRE(nx > 1 && batch > 0 && (int64_t)nx * batch <= INT32_MAX);
    made->is_real = type == CUFFT_R2C;
    made->points = (size_t)nx;
    made->batch = (size_t)batch;
    *workSize = work_bytes(made);

    fftwf_complex *line = fftwf_alloc_complex(made->points);

    made->line = made->is_real ? fftwf_plan_dft_r2c_1d(nx, *line, line, PLANNING)
                               : fftwf_plan_dft_1d(nx, line, line, FFTW_FORWARD, PLANNING);
    fftwf_free(line);
    return CUFFT_SUCCESS;
}

/* Complex, unpadded, and with the same layout in and out. */
cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int *n, int *inembed, int istride,
                              int idist, int *onembed, int ostride, int odist, cufftType type,
                              int batch, size_t *workSize)
{
    ENTER_CUFFT();

    struct plan *made = plan_of(plan);

    REQUIRE(!made->allocates && !made->line && type == CUFFT_C2C && batch > 0);
    REQUIRE(inembed && onembed && istride == ostride && idist == odist);
    made->points = 1;
    for (int axis = 0; axis < rank; axis++) {
        REQUIRE(n[axis] > 1 && inembed[axis] == n[axis] && onembed[axis] == n[axis]);
        made->points *= (size_t)n[axis];
    }
    REQUIRE(istride == 1 ? (size_t)idist == made->points || batch == 1
                         : istride == batch && idist == 1);
    REQUIRE(made->points * (size_t)batch <= INT32_MAX);
    made->is_whole = true;
    made->batch = (size_t)batch;
    *workSize = work_bytes(made);

    fftwf_complex untouched;

    made->line = fftwf_plan_many_dft(rank, n, batch, &untouched, NULL, istride, idist, &untouched,
                                     NULL, ostride, odist, FFTW_FORWARD, PLANNING);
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
    return row[0] == 0 && !memcmp(row, row + 1, (input_floats(plan) - 1) * sizeof(*row));
}

static void run_transform(struct operation *operation)
{
    const struct transform *transform = (const struct transform *)operation;
    const struct plan *plan = transform->plan;

    memset(plan->work, 0xff, work_bytes(plan));
    if (plan->is_whole) {
        memmove(transform->out, transform->in, plan->batch * plan->points * sizeof(cufftComplex));
        fftwf_execute_dft(plan->line, transform->out, transform->out);
        return;
    }
    for (size_t row = 0; row < plan->batch; row++) {
        fftwf_complex *line = transform->out + row * output_bins(plan);
        const float *in = transform->in + row * input_floats(plan);

        if (in != *line)
            memcpy(line, in, input_floats(plan) * sizeof(*in));
        if (plan->is_real)
            fftwf_execute_dft_r2c(plan->line, *line, line);
        else if (!is_zero(plan, *line))
            fftwf_execute_dft(plan->line, line, line);
    }
}

static cufftResult queue_transform(const struct plan *plan, void *in, void *out)
{
    struct transform transform = {{.run = run_transform}, plan, in, out};

    REQUIRE(plan->line && ((uintptr_t)in | (uintptr_t)out) % sizeof(cufftComplex) == 0);
    REQUIRE(double_place(in, plan->batch * input_floats(plan) * sizeof(float)) == PLACE_DEVICE);
    REQUIRE(double_place(out, plan->batch * output_bins(plan) * sizeof(cufftComplex)) ==
            PLACE_DEVICE);
    REQUIRE(double_place(plan->work, work_bytes(plan)) == PLACE_DEVICE);
    double_count(&double_counts.transforms, 1);
    double_queue(plan->stream, &transform.operation, sizeof(transform));
    return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *idata, cufftComplex *odata, int direction)
{
    ENTER_CUFFT();
    REQUIRE(!plan_of(plan)->is_real && direction == CUFFT_FORWARD);
    return queue_transform(plan_of(plan), idata, odata);
}

/* Out of place only: in place, cuFFT pads the rows. */
cufftResult cufftExecR2C(cufftHandle plan, cufftReal *idata, cufftComplex *odata)
{
    ENTER_CUFFT();
    REQUIRE(plan_of(plan)->is_real && (void *)idata != odata);
    return queue_transform(plan_of(plan), idata, odata);
}
