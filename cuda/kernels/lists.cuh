/*
 * Makes lists of detections from the magnitudes at `from`. Each detection first becomes a key, in
 * any order: its level over its place, so that the greater key comes earlier in the list.
 */
#pragma once

#include "cuda/kernels/rows.cuh"

#define SIGN_BIT 0x80000000U
#define DIGIT_BITS 8

static_assert(1 << DIGIT_BITS == BLOCK_THREADS, "a thread clears the count of one digit");

DEVICE_INLINE uint32_t line_cells()
{
    return shape_joined_channels(&SHAPE) * SHAPE.bins;
}

DEVICE_INLINE uint32_t first_line_of(const launch &tile, uint32_t list)
{
    return list ? tile.frame.list_ends[list - 1] : 0;
}

DEVICE_INLINE uint32_t list_with(const launch &tile, uint32_t line)
{
    uint32_t list = 0;

#pragma unroll
    for (uint32_t step = MOST_LISTS / 2; step > 0; step /= 2)
        list += list + step < tile.frame.lists && tile.frame.list_ends[list + step - 1] <= line
                    ? step
                    : 0;
    return list;
}

/* A cell among all that are searched, as the steps' arithmetic wants it. */
struct searched {
    detect_step step;
    detect_map map;
    uint32_t line; /* of the map */
    uint32_t channel;
    uint32_t bin;
};

DEVICE_INLINE searched searched_at(const launch &tile, uint32_t cell)
{
    const uint32_t line = cell / line_cells();
    searched at;

    at.step = tile.recipe.detect;
    at.step.kind = (detect)FRAME.detect;
    at.step.across_lines = FRAME.map_lines > 1;
    at.line = opaque(line % FRAME.map_lines);
    at.channel = opaque(cell / SHAPE.bins % shape_joined_channels(&SHAPE));
    at.bin = opaque(cell % SHAPE.bins);
    at.map = {tile.frame.from + ((line - at.line) * line_cells() + at.channel * SHAPE.bins),
              line_cells(), FRAME.map_lines, SHAPE.bins};
    return at;
}

DEVICE_INLINE scale_step constant_scale(const launch &tile)
{
    scale_step step = tile.recipe.scale;

    step.kind = (scale)SHAPE.scale;
    return step;
}

DEVICE_INLINE uint64_t key_of(float level, uint32_t cell)
{
    const uint32_t bits = level == 0 ? 0 : step_bits_of_float(level);

    return (uint64_t)(bits & SIGN_BIT ? ~bits : bits | SIGN_BIT) << 32 | ~cell;
}

DEVICE_INLINE float level_of_key(uint64_t key)
{
    const uint32_t bits = (uint32_t)(key >> 32);

    return step_float_of_bits(bits & SIGN_BIT ? bits ^ SIGN_BIT : ~bits);
}

/* A list has room for as many keys as it has cells. */
DEVICE_INLINE uint64_t *keys_of(const launch &tile, uint32_t list)
{
    return tile.frame.keys + first_line_of(tile, list) * line_cells();
}

DEVICE_INLINE void run_find_keys(const launch &tile)
{
    const uint32_t cell = tile.frame.first_line * line_cells() + thread_in_grid();
    const searched at = searched_at(tile, cell);
    const scale_step scaling = constant_scale(tile);
    detection found;

    if (cell >= tile.frame.lines * line_cells() ||
        !detect_is_peak(&at.step, &at.map, at.line, at.bin) ||
        !detect_passes(&at.step, &scaling, tile.frame.mask, &at.map, at.line, at.bin, &found))
        return;

    const uint32_t list = list_with(tile, cell / line_cells());

    keys_of(tile, list)[atomicAdd(tile.frame.counts + list, 1U)] = key_of(found.level, cell);
}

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

DEVICE_INLINE detection detection_of(const launch &tile, uint32_t list, uint64_t key)
{
    const uint32_t cell = ~(uint32_t)key;
    const searched at = searched_at(tile, cell);
    const scale_step scaling = constant_scale(tile);
    float mean = 0;

    if (FRAME.detect == DETECT_CFAR)
        detect_cfar(&at.step, &at.map, at.line, at.bin, &mean);
    return {(float)(cell / line_cells() - first_line_of(tile, list)), (float)at.channel,
            (float)at.bin, level_of_key(key),
            detect_threshold(&at.step, &scaling, tile.frame.mask, at.bin, mean)};
}

/* Puts one of the kept keys in its place in the list, or zeros in a place that stays empty. */
DEVICE_INLINE void write_entry(const launch &tile, uint32_t list, uint32_t index)
{
    const uint32_t room = tile.recipe.contract.list_lines;
    const uint32_t count = min(tile.frame.counts[list], room);
    const uint64_t *kept = tile.frame.kept + list * room;
    detection *entries = (detection *)output_of(tile, list, 0);
    uint32_t before = 0;

    if (index >= count) {
        if (index < room)
            entries[index] = {};
        return;
    }

    const uint64_t own = kept[index];

#pragma unroll 8
    for (uint32_t other = 0; other < count; other++)
        before += kept[other] > own;
    entries[before] = detection_of(tile, list, own);
}

/* A block keeps the strongest keys of one list, and writes as many of them as it has threads. */
DEVICE_INLINE void run_keep_keys(const launch &tile)
{
    const uint32_t room = tile.recipe.contract.list_lines;
    const uint32_t count = tile.frame.counts[blockIdx.x];
    const uint64_t *keys = keys_of(tile, blockIdx.x);
    const uint64_t least = least_kept(keys, count, room);
    uint32_t *taken = (uint32_t *)block_shared_memory();

    if (threadIdx.x == 0) {
        *taken = 0;
        *list_found(output_of(tile, blockIdx.x, 0), room) = count;
    }
    __syncthreads();
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += BLOCK_THREADS) {
        const uint64_t key = __ldg(keys + i);

        if (key >= least)
            tile.frame.kept[blockIdx.x * room + atomicAdd(taken, 1U)] = key;
    }
    __syncthreads();
    write_entry(tile, blockIdx.x, threadIdx.x);
}

/* The rest of longer lists. */
DEVICE_INLINE void run_write_entries(const launch &tile)
{
    write_entry(tile, opaque(blockIdx.x % tile.frame.lists),
                (blockIdx.x / tile.frame.lists + 1) * BLOCK_THREADS + threadIdx.x);
}
