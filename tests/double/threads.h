/* Runs a kernel's threads on the CPU, one at a time, changing over at each barrier. */
#pragma once

#include "cuda/kernels/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

struct grid {
    enum kernel kernel;
    struct shape shape;
    uint32_t blocks;
    uint32_t threads;
    size_t shared_bytes;
};

/* What the running thread knows of itself. */
struct coordinates {
    struct {
        uint32_t x;
    } thread, block, grid;
    char *shared;
    struct shape shape;
};

extern struct coordinates threads_current;
extern void (*const threads_kernels[KERNEL_COUNT])(struct launch);

void threads_run(const struct grid *grid, const struct launch *tile, void *shared);

/* Lets every other thread of the block reach its next barrier. */
void threads_barrier(void);

/* The value that the thread `apart` (by exclusive or) gives at the same point. */
float threads_swap(float value, uint32_t apart);

#ifdef __cplusplus
}
#endif
