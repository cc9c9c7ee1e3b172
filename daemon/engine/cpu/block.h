/* Lays out many arrays in one block of memory. */
#pragma once

#include "common/base/numbers.h"

#include <stdbool.h>
#include <stddef.h>

/* Floats before and after every array that a vector may read, and spoil. */
#define ARRAY_MARGIN 64
#define CACHE_LINE 64
/* A long transform strides over more small pages than the processor can keep track of. */
#define HUGE_PAGE (2 * MIB)

/* Complex values, with each part in an array of its own. */
struct planes {
    float *re;
    float *im;
};

static inline struct planes planes_from(struct planes planes, size_t first)
{
    return (struct planes){planes.re + first, planes.im + first};
}

/* With no memory it only counts, so one function both measures and lays out. */
struct block {
    char *memory;
    uint64_t bytes;
};

/* The next array, aligned to a cache line. NULL unless it is `needed`, and there is memory. */
void *block_take(struct block *block, bool needed, uint64_t count, size_t size);
struct planes block_take_planes(struct block *block, bool needed, uint64_t count);

/* Gets zeroed memory for what was counted, to be laid out anew. Release it with free(). */
bool block_allocate(struct block *block);
