/* The double's devices, streams, events and launches. */
#include "tests/double/inside.h"

#include "tests/double/threads.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_SHARED_BYTES (48 * KIB)
#define MAX_KERNELS 32
#define MAX_BLOCK_THREADS 1024
#define MAX_GRID_HEIGHT 65535

/* Only one thread at a time uses a stream. */
struct CUstream_st {
    struct operation *first;
    struct operation *last;
    bool was_polled;
};

struct CUevent_st {
    cudaStream_t stream;
};

struct kernel_run {
    struct operation operation;
    struct grid grid;
    struct launch tile;
};

/* Those that are loaded, which a lazy driver would otherwise do at their first launch. */
static struct loaded_kernel {
    const void *address;
    size_t shared_bytes;
} kernels[MAX_KERNELS];

static _Thread_local struct CUstream_st thread_stream;
static _Thread_local bool has_device;

static cudaStream_t resolve(cudaStream_t stream)
{
    /* The default stream would make workers wait for each other. */
    REQUIRE(stream && has_device);
    return stream == cudaStreamPerThread ? &thread_stream : stream;
}

void double_queue(cudaStream_t stream, const struct operation *operation, size_t bytes)
{
    struct operation *queued = malloc(bytes);

    REQUIRE(queued);
    memcpy(queued, operation, bytes);
    stream = resolve(stream);
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    stream->was_polled = false;
}

static void empty(cudaStream_t stream, bool runs)
{
    while (stream->first) {
        struct operation *operation = stream->first;

        stream->first = operation->next;
        if (runs && double_sticky() == cudaSuccess)
            operation->run(operation);
        free(operation);
    }
}

void double_drain(cudaStream_t stream)
{
    empty(resolve(stream), true);
}

const char *cudaGetErrorString(cudaError_t error)
{
    (void)error;
    return "from the double";
}

cudaError_t cudaGetLastError(void)
{
    return double_sticky();
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    ENTER();
    *driverVersion = double_config.driver_version;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    ENTER();
    if (double_config.driver_version / 1000 < CUDART_VERSION / 1000)
        return cudaErrorInsufficientDriver;
    *count = double_config.devices;
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    ENTER();
    REQUIRE(device < double_config.devices);
    *prop = (struct cudaDeviceProp){
        .major = 8,
        .minor = 7,
        .multiProcessorCount = 8,
        .l2CacheSize = 256 * KIB,
        .sharedMemPerBlockOptin = double_config.shared_bytes,
        .integrated = double_config.integrated,
    };
    snprintf(prop->name, sizeof(prop->name), "Test Double %d", device);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    ENTER();
    REQUIRE(device < double_config.devices);
    has_device = true;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    ENTER();
    REQUIRE(flags == cudaStreamNonBlocking && has_device);
    *pStream = calloc(1, sizeof(**pStream));
    double_count_creation();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    empty(stream, false);
    free(stream);
    double_count(&double_counts.objects, -1);
    return double_sticky();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ENTER();
    double_drain(stream);
    return double_sticky();
}

/* The first look never finds the work done. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    ENTER();
    if (!resolve(stream)->was_polled) {
        resolve(stream)->was_polled = true;
        return cudaErrorNotReady;
    }
    double_drain(stream);
    return double_sticky();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    ENTER();
    REQUIRE(flags & cudaEventBlockingSync);
    *event = calloc(1, sizeof(**event));
    double_count_creation();
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    double_count(&double_counts.objects, -1);
    return double_sticky();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ENTER();
    event->stream = resolve(stream);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    ENTER();
    double_count(&double_counts.sleeps, 1);
    double_drain(event->stream);
    event->stream = NULL;
    return double_sticky();
}

/* Its entry, or the first free one. The lock is held. */
static struct loaded_kernel *find_kernel(const void *address)
{
    struct loaded_kernel *kernel = kernels;

    while (kernel->address && kernel->address != address)
        kernel++;
    REQUIRE(kernel + 1 < kernels + MAX_KERNELS);
    return kernel;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    ENTER();
    *attr = (struct cudaFuncAttributes){0};
    double_lock();
    find_kernel(func)->address = func;
    double_unlock();
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    ENTER();
    REQUIRE(attr == cudaFuncAttributeMaxDynamicSharedMemorySize);
    REQUIRE((uint64_t)value <= double_config.shared_bytes);
    double_lock();
    *find_kernel(func) = (struct loaded_kernel){func, (size_t)value};
    double_unlock();
    return cudaSuccess;
}

static void run_kernel(struct operation *operation)
{
    struct kernel_run *run = (struct kernel_run *)operation;
    void *shared = double_guarded(run->grid.shared_bytes, VECTOR_BYTES);

    if (double_before_kernel(&run->tile))
        threads_run(&run->grid, &run->tile, shared);
    double_unguard(shared, run->grid.shared_bytes);
}

static bool is_on_device(const void *data)
{
    return !data || double_place(data, 1) == PLACE_DEVICE;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    ENTER();
    double_lock();

    struct loaded_kernel kernel = *find_kernel(func);
    struct kernel_run run = {
        .operation.run = run_kernel,
        .grid = {func, gridDim.x, gridDim.y, blockDim.x, sharedMem},
        .tile = *(const struct launch *)args[0],
    };

    double_unlock();
    REQUIRE(kernel.address && sharedMem <= max_u64(kernel.shared_bytes, DEFAULT_SHARED_BYTES));
    REQUIRE(gridDim.x > 0 && gridDim.x <= INT32_MAX && gridDim.y > 0 &&
            gridDim.y <= MAX_GRID_HEIGHT && gridDim.z == 1);
    REQUIRE(blockDim.x > 0 && blockDim.x <= MAX_BLOCK_THREADS && blockDim.y * blockDim.z == 1);
    REQUIRE(is_on_device(run.tile.decoders) && is_on_device(run.tile.window) &&
            is_on_device(run.tile.background) && is_on_device(run.tile.pattern) &&
            is_on_device(run.tile.input.table) && is_on_device(run.tile.output.table));
    double_queue(stream, &run.operation, sizeof(run));
    return cudaSuccess;
}
