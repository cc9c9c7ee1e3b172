/*
 * Finds the detections among the magnitudes at `from`. Each becomes a key, in any order: its level
 * over its place, so that the greater key comes earlier in a list.
 */
#pragma once

#include "cuda/kernels/rows.cuh"

#define SIGN_BIT 0x80000000U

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

DEVICE_INLINE uint32_t cell_of_key(uint64_t key)
{
    return ~(uint32_t)key;
}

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
        if (list + step < tile.frame.lists && tile.frame.list_ends[list + step - 1] <= line)
            list += step;
    return list;
}

/* A list has room for as many keys as it has cells. */
DEVICE_INLINE uint64_t *keys_of(const launch &tile, uint32_t list)
{
    return tile.frame.keys + first_line_of(tile, list) * line_cells();
}

/*
 * A block's share of a map. That is one channel of a frame, or where lines stand alone, every
 * channel of every line, one under the other.
 */
struct patch {
    uint32_t map_cell; /* the first, among all that are searched */
    uint32_t line_step;
    uint32_t map_lines;
    uint32_t first_line;
    uint32_t first_bin;
};

DEVICE_INLINE patch patch_of_block(const launch &tile)
{
    const uint32_t channels = shape_joined_channels(&SHAPE);
    const uint32_t across = ceiling(SHAPE.bins, SEARCH.patch_bins);
    const uint32_t down = ceiling(SEARCH.map_lines, SEARCH.patch_lines);
    const uint32_t first_bin = opaque(blockIdx.x % across) * SEARCH.patch_bins;
    const uint32_t row = blockIdx.x / across;

    if (SEARCH.map_lines == 1)
        return {0, SHAPE.bins, tile.frame.lines * channels,
                tile.frame.first_line * channels + row * SEARCH.patch_lines, first_bin};
    return {row / down / channels * SEARCH.map_lines * line_cells() +
                opaque(row / down % channels) * SHAPE.bins,
            line_cells(), SEARCH.map_lines, opaque(row % down) * SEARCH.patch_lines, first_bin};
}

/*
 * Copies the patch and its surroundings to `room`, where they fit. Returns a map on which the steps
 * find what they would on the whole one, and where the patch begins at `*first_line`.
 */
DEVICE_INLINE detect_map stage_patch(const launch &tile, const patch &mine, float *room,
                                     uint32_t *first_line)
{
    const float *cells = tile.frame.from + mine.map_cell;
    const uint32_t lines = search_staged_lines(&SEARCH);
    const uint32_t bins = search_staged_bins(&SEARCH, SHAPE.bins);
    const uint32_t first_bin =
        min(max(mine.first_bin, SEARCH.reach) - SEARCH.reach, SHAPE.bins - bins);
    const bool is_whole = SEARCH.map_lines > 1 && lines == SEARCH.map_lines;

    *first_line = mine.first_line;
    if (!SEARCH.is_staged)
        return {cells, mine.line_step, mine.map_lines, SHAPE.bins};
    if (!is_whole)
        *first_line = (lines - SEARCH.patch_lines) / 2;

    const uint32_t top = mine.first_line - *first_line;

#pragma unroll 8
    for (uint32_t index = threadIdx.x; index < lines * bins; index += BLOCK_THREADS) {
        const uint32_t line =
            SEARCH.map_lines > 1
                ? opaque((top + SEARCH.map_lines + index / bins) % SEARCH.map_lines)
                : min(top + index / bins, mine.map_lines - 1);

        room[index] = __ldg(cells + (line * mine.line_step + first_bin + opaque(index % bins)));
    }
    return {room - first_bin, bins, lines, SHAPE.bins};
}

DEVICE_INLINE void add_key(const launch &tile, uint32_t cell, const detection &found)
{
    const uint32_t list = list_with(tile, cell / line_cells());

    keys_of(tile, list)[atomicAdd(tile.frame.counts + list, 1U)] = key_of(found.level, cell);
    tile.frame.thresholds[cell] = found.threshold;
}

/* Few cells are peaks, so a block lists those first, and then shares them out again. */
DEVICE_INLINE void run_find_keys(const launch &tile)
{
    uint32_t *peak_count = (uint32_t *)block_shared_memory();
    uint16_t *peaks = (uint16_t *)(peak_count + 1);
    const patch mine = patch_of_block(tile);
    uint32_t first_line;
    const detect_map map = stage_patch(tile, mine, (float *)(peaks + PATCH_CELLS), &first_line);
    detect_step step = tile.recipe.detect;
    scale_step scaling = tile.recipe.scale;

    step.kind = (detect)FRAME.detect;
    step.across_lines = SEARCH.map_lines > 1;
    step.guard = SEARCH.guard;
    step.reach = SEARCH.reach;
    scaling.kind = (scale)SHAPE.scale;
    if (threadIdx.x == 0)
        *peak_count = 0;
    __syncthreads();
#pragma unroll 4
    for (uint32_t index = threadIdx.x; index < SEARCH.patch_lines * SEARCH.patch_bins;
         index += BLOCK_THREADS) {
        const uint32_t down = index / SEARCH.patch_bins;
        const uint32_t bin = mine.first_bin + opaque(index % SEARCH.patch_bins);

        if (mine.first_line + down < mine.map_lines && bin < SHAPE.bins &&
            detect_is_peak(&step, &map, first_line + down, bin))
            peaks[atomicAdd(peak_count, 1U)] = (uint16_t)index;
    }
    __syncthreads();
    for (uint32_t peak = threadIdx.x; peak < *peak_count; peak += BLOCK_THREADS) {
        const uint32_t down = peaks[peak] / SEARCH.patch_bins;
        const uint32_t bin = mine.first_bin + opaque(peaks[peak] % SEARCH.patch_bins);
        detection found;

        if (detect_passes(&step, &scaling, tile.frame.mask, &map, first_line + down, bin, &found))
            add_key(tile, mine.map_cell + (mine.first_line + down) * mine.line_step + bin, found);
    }
}
