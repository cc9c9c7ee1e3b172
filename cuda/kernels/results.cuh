/* The frame stage's last steps: bands, and a result's scale and type. */
#pragma once

#include "cuda/kernels/cells.cuh"

/* To the output, or where a list is to be made, as a magnitude to `to`. */
DEVICE_INLINE void store_result(const launch &tile, char *output, uint32_t index, float2 root)
{
    if (FRAME.detect) {
        ((float *)output)[index] = FRAME.is_complex ? step_magnitude(root.x, root.y) : root.x;
    } else if (SHAPE.scale == SCALE_COMPLEX) {
        ((float2 *)output)[index] = SHAPE.rule == MERGE_PAIRS ? power_of(root) : root;
    } else {
        float value = SHAPE.scale == SCALE_PHASE
                          ? step_phase(root.x, root.y)
                          : step_scale((scale)SHAPE.scale, &tile.recipe.scale, root.x,
                                       FRAME.is_complex ? root.y : 0);

        encode_store((sample_type)SHAPE.output, &tile.recipe.encode, output, index, value);
    }
}

DEVICE_INLINE char *result_row(const launch &tile, uint32_t line, uint32_t channel)
{
    if (!FRAME.detect)
        return output_of(tile, line, channel);
    return (char *)(tile.frame.to +
                    (size_t)(line * shape_joined_channels(&SHAPE) + channel) * SHAPE.bins);
}

DEVICE_INLINE void run_write_cells(const launch &tile)
{
    cells mine;
    const uint32_t line = take_cells(mine);
    float2 roots[CELLS_TOGETHER];

    if (line >= tile.frame.lines)
        return;
    read_result(tile, tile.frame.first_line + line, mine, roots);

    char *output = result_row(tile, line, mine.channel);

    each_cell([&](uint32_t i) {
        if (mine.is_there[i])
            store_result(tile, output, mine.bins[i], roots[i]);
    });
}

/* One lane's share of a band. */
DEVICE_INLINE float2 sum_band(const launch &tile, uint32_t line, uint32_t channel,
                              const bin_band &band, uint32_t lane)
{
    const bool is_max = FRAME.band_mode == BAND_MAX;
    const uint32_t lanes = tile.frame.lanes;
    power_sum sum = empty_sum();

#pragma unroll 2
    for (uint32_t first = lane; first < band.count; first += CELLS_TOGETHER * lanes) {
        cells mine = {channel, {}, {}};
        float2 roots[CELLS_TOGETHER];

        each_cell([&](uint32_t i) {
            mine.is_there[i] = first + i * lanes < band.count;
            mine.bins[i] =
                band_bin(&band, FRAME.bins, mine.is_there[i] ? first + i * lanes : first);
        });
        read_result(tile, line, mine, roots);
        each_cell([&](uint32_t i) {
            if (mine.is_there[i])
                add_root(sum, is_max, roots[i], band_share(&band, first + i * lanes));
        });
    }
    return root_of(sum, is_max, band.root_gain);
}

/* Neighbouring threads share a band of a channel of a line. */
DEVICE_INLINE void run_write_bands(const launch &tile)
{
    const bool is_max = FRAME.band_mode == BAND_MAX;
    const uint32_t lanes = tile.frame.lanes;
    const uint32_t lane = threadIdx.x & (lanes - 1);
    const uint32_t item = blockIdx.x * (BLOCK_THREADS / lanes) + threadIdx.x / lanes;
    const uint32_t index = opaque(item % SHAPE.bins);
    const uint32_t channel = opaque(item / SHAPE.bins % shape_joined_channels(&SHAPE));
    const uint32_t line = item / SHAPE.bins / shape_joined_channels(&SHAPE);
    const bool has_item = line < tile.frame.lines;
    float2 *shares = (float2 *)block_shared_memory() + threadIdx.x;
    float2 root = make_float2(0, 0);

    if (has_item) {
        const bin_band band = tile.frame.bands[index];

        root = sum_band(tile, tile.frame.first_line + line, channel, band, lane);
    }
    for (uint32_t apart = lanes / 2; apart > 0; apart /= 2) {
        power_sum both = empty_sum();

        if (lane >= apart && lane < 2 * apart)
            *shares = root;
        __syncthreads();
        if (lane >= apart)
            continue;
        add_root(both, is_max, root);
        add_root(both, is_max, shares[apart]);
        root = root_of(both, is_max);
    }
    if (has_item && lane == 0)
        store_result(tile, result_row(tile, line, channel), index, root);
}
