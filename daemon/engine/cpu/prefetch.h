/* Asks for memory ahead of its use, a little at a time, so that no request has to queue. */
#pragma once

#include "daemon/engine/cpu/block.h"

/* Short lines are asked for several ahead, or memory would not answer in time. */
#define LEAST_PREFETCH_LEAD (2 * KIB)
/* Over more, what came first would be gone from the second cache before its use. */
#define MOST_PREFETCH_BYTES (64 * KIB)

struct prefetch {
    uintptr_t next; /* not a pointer, since it may lie past a piece, which a prefetch forgives */
    int32_t left;
    uint32_t is_dense; /* it has more than a float for each point of the transform */
};

SHARED_INLINE struct prefetch prefetch_of(uintptr_t start, size_t bytes, size_t points)
{
    return (struct prefetch){start, (int32_t)min_u64(bytes, MOST_PREFETCH_BYTES),
                             bytes > points * sizeof(float) + CACHE_LINE};
}

SHARED_INLINE void prefetch_bytes(struct prefetch *prefetch, size_t bytes)
{
#pragma GCC unroll 16
    for (size_t done = 0; done < bytes; done += CACHE_LINE) {
        __builtin_prefetch((const void *)prefetch->next);
        prefetch->next += CACHE_LINE;
        prefetch->left -= CACHE_LINE;
    }
}

/* Asks for the share of so many points, if anything is left. */
SHARED_INLINE void prefetch_share(struct prefetch *prefetch, size_t points)
{
    if (prefetch->left <= 0)
        return;
    prefetch_bytes(prefetch, points * sizeof(float));
    if (prefetch->is_dense)
        prefetch_bytes(prefetch, points * sizeof(float));
}
