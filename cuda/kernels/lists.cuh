/* Makes a list of the greatest keys that the search has found for it. */
#pragma once

#include "cuda/kernels/search.cuh"

#define DIGIT_BITS 8

static_assert(1 << DIGIT_BITS == BLOCK_THREADS, "a thread clears the count of one digit");

/* The least of the `wanted` greatest keys, or a key just under it. The whole block finds it. */
DEVICE_INLINE uint64_t least_kept(const uint64_t *keys, uint32_t count, uint32_t wanted)
{
    uint32_t *digits = (uint32_t *)block_shared_memory();
    uint64_t least = 0;

    for (uint32_t shift = 64, alike = count; alike > wanted;) {
        uint32_t digit = BLOCK_THREADS - 1;

        shift -= DIGIT_BITS;
        digits[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 4
        for (uint32_t i = threadIdx.x; i < count; i += BLOCK_THREADS) {
            const uint64_t difference = (__ldg(keys + i) ^ least) >> shift;

            if (difference < BLOCK_THREADS)
                atomicAdd(digits + difference, 1U);
        }
        __syncthreads();
        for (; digits[digit] < wanted; digit--)
            wanted -= digits[digit];
        alike = digits[digit];
        least |= (uint64_t)digit << shift;
        __syncthreads();
    }
    return least;
}

/* Puts one of the `kept` keys in its place in the list, or zeros in a place that stays empty. */
DEVICE_INLINE void write_entry(const launch &tile, uint32_t list, const uint64_t *kept,
                               uint32_t found, uint32_t index)
{
    const uint32_t room = tile.recipe.contract.list_lines;
    detection *entries = (detection *)output_of(tile, list, 0);

    if (index == 0)
        *list_found(entries, room) = found;
    if (index >= room)
        return;
    if (index >= found) {
        entries[index] = {};
        return;
    }

    const uint64_t own = kept[index];
    const uint32_t cell = cell_of_key(own);
    const uint32_t line = cell / line_cells() - first_line_of(tile, list);
    const uint32_t channel = cell % line_cells() / SHAPE.bins;
    const float threshold = tile.frame.thresholds[cell];
    uint32_t before = 0;

#pragma unroll 8
    for (uint32_t other = 0; other < min(found, room); other++)
        before += kept[other] > own;
    entries[before] = {(float)line, (float)channel, (float)(cell % SHAPE.bins), level_of_key(own),
                       threshold};
}

/* Where a list's strongest keys lie, once keep_keys has run. */
DEVICE_INLINE uint64_t *kept_of(const launch &tile, uint32_t list, uint32_t found)
{
    const uint32_t room = tile.recipe.contract.list_lines;

    return found > room ? tile.frame.kept + list * room : keys_of(tile, list);
}

/* A block keeps the strongest keys of one list, and writes as many of them as it has threads. */
DEVICE_INLINE void run_keep_keys(const launch &tile)
{
    const uint32_t room = tile.recipe.contract.list_lines;
    const uint32_t found = tile.frame.counts[blockIdx.x];
    const uint64_t *keys = keys_of(tile, blockIdx.x);
    const uint64_t least = least_kept(keys, found, room);
    uint64_t *kept = kept_of(tile, blockIdx.x, found);
    uint32_t *taken = (uint32_t *)block_shared_memory();

    if (threadIdx.x == 0)
        *taken = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        tile.frame.counts[blockIdx.x] = 0;
        tile.frame.counts[MOST_LISTS + blockIdx.x] = found;
    }
#pragma unroll 4
    for (uint32_t i = threadIdx.x; found > room && i < found; i += BLOCK_THREADS) {
        const uint64_t key = __ldg(keys + i);

        if (key >= least)
            kept[atomicAdd(taken, 1U)] = key;
    }
    __syncthreads();
    write_entry(tile, blockIdx.x, kept, found, threadIdx.x);
}

/* The rest of longer lists. */
DEVICE_INLINE void run_write_entries(const launch &tile)
{
    const uint32_t list = opaque(blockIdx.x % tile.frame.lists);
    const uint32_t found = tile.frame.counts[MOST_LISTS + list];

    write_entry(tile, list, kept_of(tile, list, found), found,
                (blockIdx.x / tile.frame.lists + 1) * BLOCK_THREADS + threadIdx.x);
}
