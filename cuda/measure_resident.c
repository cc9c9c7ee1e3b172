/* The kernels on frames in the GPU's memory, and a bare copy of as many bytes, timed alike. */
#include "cuda/measure.h"

#include "common/dsp/fold.h"
#include "cuda/task.h"

#include <errno.h>
#include <stdlib.h>

/* A job, or a copy, is this many times the GPU's cache: none of it is still there when it recurs,
 * and the cost of starting it vanishes beside that of its bytes. */
#define JOB_CACHES 8
#define JOB_LEAST_BYTES (16 * MIB)

struct resident {
    struct backend *backend;
    struct backend_plan *plan; /* NULL for the bare copy */
    uint64_t frames;
    uint64_t moved; /* bytes read and bytes written */
    struct backend_memory memory;
    struct piece *inputs;
    struct piece output;
    struct part part;
};

static int run_jobs(void *context, uint64_t steps, struct error *error)
{
    const struct resident *test = context;
    const struct worker *worker = &test->backend->workers[0];
    const struct route in_place = {.maps_input = true, .maps_output = true, .caches_input = true};
    uint64_t half = test->moved / 2;
    char *device = test->memory.device;
    int result = 0;

    for (uint64_t step = 0; result == 0 && step < steps; step++) {
        if (test->plan)
            result = task_queue(test->plan, 0, &test->part, in_place, error);
        else
            result = check_cuda(cudaMemcpyAsync(device + round_up(half, PIECE_ALIGNMENT), device,
                                                half, cudaMemcpyDeviceToDevice, worker->stream),
                                "copy within the GPU", error);
    }
    return result < 0 ? result : device_wait(test->backend, worker, true, error);
}

static int upload_frames(const struct resident *test, uint64_t bytes, struct error *error)
{
    cudaStream_t stream = test->backend->workers[0].stream;
    void *host = malloc(bytes + PIECE_SLACK);

    if (!host)
        return error_from_errno(error, "cannot make frames for a measurement");
    measure_fill(host, bytes + PIECE_SLACK);

    cudaError_t code = cudaMemcpyAsync(test->memory.device, host, bytes + PIECE_SLACK,
                                       cudaMemcpyHostToDevice, stream);

    if (code == cudaSuccess)
        code = cudaStreamSynchronize(stream);
    free(host);
    return check_cuda(code, "copy frames to the GPU", error);
}

/* One block holds the frames, then their results. The kernels take it for mapped memory. */
static int make_job(struct resident *test, const struct recipe *recipe, struct error *error)
{
    uint64_t slot = round_up(frame_bytes(&recipe->input), PIECE_ALIGNMENT);
    uint64_t samples = test->frames * recipe->input.lines * recipe->input.samples;

    if (samples < recipe->length)
        return error_set(error, -ENOTSUP, "a line spans too many frames to be measured");

    uint64_t lines = (samples - recipe->length) / recipe->hop + 1;
    uint64_t output_bytes = geometry_bytes(&recipe->output, lines / recipe->average);
    uint64_t bytes = test->frames * slot + output_bytes + PIECE_ALIGNMENT;
    int result = device_allocate((void **)&test->memory.device, bytes, error);

    if (result < 0)
        return result;
    test->memory.host = test->memory.device;
    test->moved = test->frames * frame_bytes(&recipe->input) + output_bytes;
    for (uint64_t frame = 0; frame < test->frames; frame++)
        test->inputs[frame] =
            (struct piece){test->memory.device + frame * slot, recipe->input.lines, &test->memory};
    test->output = (struct piece){test->memory.device + test->frames * slot,
                                  (uint32_t)(lines / recipe->average), &test->memory};
    test->part.inputs = test->inputs;
    test->part.input_count = (uint32_t)test->frames;
    test->part.outputs = &test->output;
    test->part.output_count = 1;
    test->part.lines = lines;
    return upload_frames(test, test->frames * slot, error);
}

int measure_resident(struct backend *backend, bool kernels, const struct recipe *recipe,
                     double *seconds, struct error *error)
{
    uint64_t job_bytes = max_u64((uint64_t)backend->gpu.l2CacheSize * JOB_CACHES, JOB_LEAST_BYTES);
    uint64_t frames =
        divide_up(job_bytes, frame_bytes(&recipe->input) + frame_bytes(&recipe->output));
    struct piece inputs[PART_MAX_PIECES];
    struct resident test = {.backend = backend, .frames = frames, .inputs = inputs};

    if (frames > PART_MAX_PIECES)
        return error_set(error, -ENOTSUP, "a job of frames this small would fit the GPU's cache");
    test.part.tail.data = malloc(fold_bytes(recipe));
    if (!test.part.tail.data)
        return error_from_errno(error, "cannot start a measurement");

    int result = make_job(&test, recipe, error);

    if (result == 0 && kernels)
        result = backend_plan(backend, recipe, &test.plan, error);
    if (result == 0)
        result = measure_rounds(run_jobs, &test, seconds, error);
    if (result == 0)
        *seconds /= (double)frames;
    backend_plan_free(test.plan);
    if (test.memory.device)
        (void)cudaFree(test.memory.device);
    free(test.part.tail.data);
    return result;
}
