/* The kernels on frames in the GPU's memory, and a bare copy of as many bytes, timed alike. */
#include "cuda/measure/resident.h"

#include "common/recipe/recipe.h"
#include "cuda/measure/timing.h"
#include "cuda/run/part.h"

#include <errno.h>
#include <stdlib.h>

/* All frames together are this many times the GPU's cache, so none is still there when it recurs.
 */
#define ROTATION_CACHES 8
#define ROTATION_LEAST_BYTES (16 * MIB)

struct resident {
    struct backend *backend;
    struct backend_plan *plan; /* NULL for the bare copy */
    uint64_t frames;           /* of one job */
    uint64_t jobs;
    uint64_t moved; /* by one job: bytes read and bytes written */
    struct backend_memory memory;
    struct piece inputs[PART_MAX_PIECES];
    struct piece outputs[PART_MAX_PIECES]; /* one for each job */
    struct part part;
};

static int queue_job(const struct resident *test, uint64_t job, struct error *error)
{
    const struct route in_place = {.maps_input = true, .maps_output = true, .caches_input = true};
    uint64_t half = test->moved / 2;
    uint64_t stride = round_up(half, PIECE_ALIGNMENT);
    char *source = test->memory.device + 2 * job * stride;
    struct part part = test->part;

    part.inputs = test->inputs + job * test->frames;
    part.outputs = test->outputs + job;
    if (test->plan)
        return part_queue(test->plan, 0, &part, in_place, error);
    return check_cuda(cudaMemcpyAsync(source + stride, source, half, cudaMemcpyDeviceToDevice,
                                      test->backend->workers[0].stream),
                      "copy within the GPU", error);
}

static int run_jobs(void *context, uint64_t steps, struct error *error)
{
    const struct resident *test = context;
    int result = 0;

    for (uint64_t step = 0; result == 0 && step < steps * test->jobs; step++)
        result = queue_job(test, step % test->jobs, error);
    return result < 0 ? result
                      : device_wait(test->backend, &test->backend->workers[0], true, error);
}

static int upload_frames(const struct resident *test, uint64_t bytes, struct error *error)
{
    void *host = malloc(bytes + PIECE_SLACK);

    if (!host)
        return error_from_errno(error, "cannot make frames for a measurement");
    measure_fill(host, bytes + PIECE_SLACK);

    cudaError_t code = device_upload(test->memory.device, host, bytes + PIECE_SLACK);

    free(host);
    return check_cuda(code, "copy frames to the GPU", error);
}

/* One block holds the frames, then their results. The kernels take it for mapped memory. */
static int make_jobs(struct resident *test, const struct contract *contract, struct error *error)
{
    uint64_t slot = round_up(frame_bytes(&contract->input), PIECE_ALIGNMENT);
    const struct frame_region *kept = &contract->kept;
    uint64_t lines = contract_lines(contract, 0, test->frames * kept->lines);

    if (lines == 0)
        return error_set(error, -ENOTSUP, "a line spans too many frames to be measured");

    uint64_t output_bytes = geometry_bytes(&contract->output, lines / contract->run_lines);
    uint64_t inputs_bytes = test->jobs * test->frames * slot;
    uint64_t output_slot = round_up(output_bytes, PIECE_ALIGNMENT) + 2 * (uint64_t)PIECE_ALIGNMENT;
    int result = device_allocate((void **)&test->memory.device,
                                 inputs_bytes + test->jobs * output_slot, error);

    if (result < 0)
        return result;
    test->memory.host = test->memory.device;
    test->moved = test->frames * frame_bytes(&contract->input) + output_bytes;
    for (uint64_t frame = 0; frame < test->jobs * test->frames; frame++)
        test->inputs[frame] = (struct piece){test->memory.device + frame * slot, kept->lines,
                                             kept->first_line, &test->memory};
    for (uint64_t job = 0; job < test->jobs; job++)
        test->outputs[job] =
            (struct piece){test->memory.device + inputs_bytes + job * output_slot,
                           (uint32_t)(lines / contract->run_lines), 0, &test->memory};
    test->part.input_count = (uint32_t)test->frames;
    test->part.output_count = 1;
    test->part.lines = lines;
    return upload_frames(test, inputs_bytes, error);
}

int measure_resident(struct backend *backend, bool kernels, bool in_bulk,
                     const struct recipe *recipe, double *seconds, struct error *error)
{
    const struct contract *contract = &recipe->contract;
    uint64_t all_bytes =
        max_u64((uint64_t)backend->gpu.l2CacheSize * ROTATION_CACHES, ROTATION_LEAST_BYTES);
    uint64_t frames =
        divide_up(all_bytes, frame_bytes(&contract->input) + frame_bytes(&contract->output));
    struct resident test = {
        .backend = backend, .frames = in_bulk ? frames : 1, .jobs = in_bulk ? 1 : frames};

    if (frames > PART_MAX_PIECES)
        return error_set(error, -ENOTSUP, "frames this small would fit the GPU's cache");
    test.part.tail.data = malloc(accumulator_bytes(&contract->sums));
    if (!test.part.tail.data)
        return error_from_errno(error, "cannot start a measurement");

    int result = make_jobs(&test, contract, error);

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
