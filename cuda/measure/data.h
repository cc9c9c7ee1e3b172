/* The memory that the bare tests work on, and what fills it. */
#pragma once

#include "cuda/device/device.h"

/* Shared memory like that of the rings, which the GPU can reach. */
struct host_block {
    char *data;
    uint64_t bytes;
    struct backend_memory *memory;
};

/* Bytes that vary like data, and are finite numbers in every format. */
void measure_fill(void *data, uint64_t bytes);

/* Filled with those. */
int host_block_open(struct backend *backend, uint64_t bytes, struct host_block *block,
                    struct error *error);

/* Accepts a block that is all zeros, or that failed to open. */
void host_block_close(struct backend *backend, const struct host_block *block);

/* Fills the GPU's memory with the same. */
int measure_fill_device(const struct backend *backend, void *data, uint64_t bytes,
                        struct error *error);

/* Fills it with copies of `pattern`. */
int measure_repeat_on_device(const struct backend *backend, void *data, uint64_t bytes,
                             const void *pattern, uint64_t pattern_bytes, struct error *error);

/* Of the GPU's memory. Accepts NULL. */
void measure_free(void *data);

/* So many that none is still in the GPU's cache when it recurs. */
uint64_t measure_rotation_bytes(const struct backend *backend);

/* About the most that a test takes of the GPU's memory. */
uint64_t measure_most_bytes(const struct backend *backend);

static inline uint64_t frame_bytes(const struct geometry *geometry)
{
    return geometry_bytes(geometry, geometry->lines);
}
