/* The link's limits: bare copies between the GPU and shared memory like that of the rings. */
#include "cuda/measure/link.h"

#include "common/base/clock.h"
#include "common/recipe/work.h"
#include "cuda/measure/data.h"
#include "cuda/measure/timing.h"

#define ROTATION_BYTES (128 * MIB) /* each way: more than the host's cache holds */
#define BULK_BYTES (16 * MIB)
#define SINGLE_COPIES 501
#define MAX_STREAMS 2 /* each way: on some machines one leaves gaps between its copies */

/* One direction. */
struct lane {
    enum cudaMemcpyKind way;
    uint64_t copy_bytes;
    uint64_t slot_bytes;
    uint64_t slots;
    struct host_block host;
    char *device; /* a slot for each stream */
    cudaStream_t streams[MAX_STREAMS];
    uint32_t streams_used;
};

static int open_lane(struct backend *backend, struct lane *lane, struct error *error)
{
    lane->slot_bytes = round_up(lane->copy_bytes, PIECE_ALIGNMENT);
    lane->slots = max_u64(ROTATION_BYTES / lane->slot_bytes, 1);

    int result = host_block_open(backend, lane->slots * lane->slot_bytes, &lane->host, error);

    if (result == 0)
        result = device_allocate((void **)&lane->device, MAX_STREAMS * lane->slot_bytes, error);
    for (int index = 0; result == 0 && index < MAX_STREAMS; index++)
        result = check_cuda(cudaStreamCreateWithFlags(&lane->streams[index], cudaStreamNonBlocking),
                            "create a stream", error);
    return result;
}

static void close_lane(struct backend *backend, struct lane *lane)
{
    for (int index = 0; index < MAX_STREAMS && lane->streams[index]; index++)
        (void)cudaStreamDestroy(lane->streams[index]);
    measure_free(lane->device);
    host_block_close(backend, &lane->host);
}

static cudaError_t queue_copy(const struct lane *lane, uint64_t step)
{
    char *slot = lane->host.data + step % lane->slots * lane->slot_bytes;
    char *device = lane->device + step % lane->streams_used * lane->slot_bytes;
    cudaStream_t stream = lane->streams[step % lane->streams_used];

    if (lane->way == cudaMemcpyHostToDevice)
        return cudaMemcpyAsync(device, slot, lane->copy_bytes, lane->way, stream);
    return cudaMemcpyAsync(slot, device, lane->copy_bytes, lane->way, stream);
}

/* By spinning, whatever the device's own way is: a wake-up is no part of a limit. */
static cudaError_t drain(const struct lane *lane)
{
    cudaError_t code = cudaSuccess;

    for (uint32_t index = 0; code == cudaSuccess && index < lane->streams_used; index++)
        do
            code = cudaStreamQuery(lane->streams[index]);
        while (code == cudaErrorNotReady);
    return code;
}

static int copy_both_ways(void *context, uint64_t steps, struct error *error)
{
    const struct lane *lanes = context;
    cudaError_t code = cudaSuccess;

    for (uint64_t step = 0; code == cudaSuccess && step < 2 * steps; step++)
        code = queue_copy(&lanes[step % 2], step / 2);
    for (int lane = 0; code == cudaSuccess && lane < 2; lane++)
        code = drain(&lanes[lane]);
    return check_cuda(code, "measure the link", error);
}

static int copy_at_best(struct lane *lanes, double *seconds, struct error *error)
{
    *seconds = INFINITY;
    for (uint32_t streams = 1; streams <= MAX_STREAMS; streams++) {
        double measured;

        lanes[0].streams_used = lanes[1].streams_used = streams;

        int result = measure_rounds(copy_both_ways, lanes, &measured, error);

        if (result < 0)
            return result;
        *seconds = fmin(*seconds, measured);
    }
    return 0;
}

static int copy_singly(const struct lane *lane, double *seconds, struct error *error)
{
    double times[SINGLE_COPIES];

    for (uint64_t step = 0; step < SINGLE_COPIES; step++) {
        uint64_t start = clock_now_ns();
        cudaError_t code = queue_copy(lane, step);

        if (code == cudaSuccess)
            code = drain(lane);
        if (code != cudaSuccess)
            return check_cuda(code, "measure the link", error);
        times[step] = (double)(clock_now_ns() - start) / NS_PER_S;
    }
    *seconds = measure_median(times, SINGLE_COPIES);
    return 0;
}

int measure_link(struct backend *backend, enum link_test test, const struct recipe *recipe,
                 double *seconds, struct error *error)
{
    uint64_t in = frame_bytes(&recipe->contract.input);
    uint64_t out = (uint64_t)ceil(work_output_bytes(&recipe->contract));
    uint64_t frames = test == LINK_BULK ? divide_up(BULK_BYTES, max_u64(in, out)) : 1;
    struct lane lanes[2] = {
        {.way = cudaMemcpyHostToDevice, .copy_bytes = frames * in, .streams_used = 1},
        {.way = cudaMemcpyDeviceToHost, .copy_bytes = frames * out, .streams_used = 1},
    };
    int result = open_lane(backend, &lanes[0], error);

    if (result == 0 && test != LINK_ONE)
        result = open_lane(backend, &lanes[1], error);
    if (result == 0)
        result = test == LINK_ONE ? copy_singly(&lanes[0], seconds, error)
                                  : copy_at_best(lanes, seconds, error);
    if (result == 0)
        *seconds /= (double)frames;
    close_lane(backend, &lanes[0]);
    close_lane(backend, &lanes[1]);
    return result;
}
