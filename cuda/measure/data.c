/* The memory that the bare tests work on, and what fills it. */
#include "cuda/measure/data.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PATTERN_BYTES 1000003 /* a prime, so that no two lines are alike */
#define FINITE_BYTE_MASK 0x3f /* no float's exponent is then all ones */
#define ROTATION_CACHES 8
#define ROTATION_LEAST_BYTES (16 * MIB)
#define MOST_ROTATIONS 4

void measure_fill(void *data, uint64_t bytes)
{
    uint32_t state = 1;

    for (uint64_t index = 0; index < min_u64(bytes, PATTERN_BYTES); index++) {
        state = state * 1664525 + 1013904223;
        ((uint8_t *)data)[index] = state >> 24 & FINITE_BYTE_MASK;
    }
    for (uint64_t done = PATTERN_BYTES; done < bytes; done += PATTERN_BYTES)
        memcpy((char *)data + done, data, min_u64(bytes - done, PATTERN_BYTES));
}

int host_block_open(struct backend *backend, uint64_t bytes, struct host_block *block,
                    struct error *error)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (data == MAP_FAILED)
        return error_from_errno(error, "cannot map memory for a measurement");
    *block = (struct host_block){.data = data, .bytes = bytes};
    measure_fill(data, bytes);
    return backend_share(backend, data, bytes, &block->memory, error);
}

void host_block_close(struct backend *backend, const struct host_block *block)
{
    backend_unshare(backend, block->memory);
    if (block->data)
        munmap(block->data, block->bytes);
}

int measure_repeat_on_device(const struct backend *backend, void *data, uint64_t bytes,
                             const void *pattern, uint64_t pattern_bytes, struct error *error)
{
    uint64_t done = min_u64(bytes, pattern_bytes);
    cudaError_t code = device_upload(data, pattern, done);

    for (; code == cudaSuccess && done < bytes; done *= 2)
        code = cudaMemcpyAsync((char *)data + done, data, min_u64(done, bytes - done),
                               cudaMemcpyDeviceToDevice, backend->workers[0].stream);

    int result = check_cuda(code, "copy frames to the GPU", error);

    return result < 0 ? result : device_wait(backend, &backend->workers[0], true, error);
}

int measure_fill_device(const struct backend *backend, void *data, uint64_t bytes,
                        struct error *error)
{
    void *pattern = malloc(PATTERN_BYTES);

    if (!pattern)
        return error_from_errno(error, "cannot make frames for a measurement");
    measure_fill(pattern, PATTERN_BYTES);

    int result = measure_repeat_on_device(backend, data, bytes, pattern, PATTERN_BYTES, error);

    free(pattern);
    return result;
}

void measure_free(void *data)
{
    if (data)
        (void)cudaFree(data);
}

uint64_t measure_rotation_bytes(const struct backend *backend)
{
    return max_u64((uint64_t)backend->gpu.l2CacheSize * ROTATION_CACHES, ROTATION_LEAST_BYTES);
}

uint64_t measure_most_bytes(const struct backend *backend)
{
    return MOST_ROTATIONS * measure_rotation_bytes(backend);
}
