/* The frame stage's last steps: bands, and a result's scale and type. */
#pragma once

#include "cuda/kernels/cells.cuh"

#define BAND_RULE (FRAME.band_mode == BAND_MAX ? MERGE_MAX : MERGE_SUM)

/* To the output, or where a list is to be made, as a magnitude to `to`. */
DEVICE_INLINE void store_result(const launch &tile, char *output, uint32_t index, float2 root)
{
    const bool is_product =
        FRAME.statistic == STATISTIC_PAIRS || FRAME.statistic == STATISTIC_CROSS;

    if (FRAME.detect) {
        ((float *)output)[index] = FRAME.is_complex ? step_magnitude(root.x, root.y) : root.x;
    } else if (SHAPE.scale == SCALE_COMPLEX) {
        ((float2 *)output)[index] = is_product ? power_of(root) : root;
    } else if (FRAME.statistic == STATISTIC_STOKES && SHAPE.scale == SCALE_POWER) {
        encode_store((sample_type)SHAPE.output, &tile.recipe.encode, output, index,
                     root.x * fabsf(root.x));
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

/* Adds a lane's cells of a band: those from `first` on, `step` apart and before `end`. */
template <typename Share>
DEVICE_INLINE void add_to_band(const launch &tile, uint32_t line, uint32_t channel,
                               const bin_band &band, uint32_t first, uint32_t step, uint32_t end,
                               power_sum &sum, Share share)
{
    cells mine = {channel, {}, {}};
    float2 roots[CELLS_TOGETHER];
    float2 some = make_float2(0, 0);
    float largest = 0;

    each_cell([&](uint32_t i) {
        mine.bins[i] = band_bin(&band, FRAME.bins, min(first + i * step, end - 1));
    });
    read_result(tile, line, mine, roots);
    if (BAND_RULE == MERGE_MAX)
        return each_cell([&](uint32_t i) { add_root(sum, MERGE_MAX, roots[i]); });
    each_cell([&](uint32_t i) { largest = fmaxf(largest, larger_part(roots[i])); });

    const float inverse = raise_unit(sum, largest);

    each_cell([&](uint32_t i) {
        if (first + i * step < end)
            some = multiply_add(power_of(roots[i] * inverse), share(first + i * step), some);
    });
    add_term(sum, some);
}

/* One lane's share of a band. The first lane has the two bins that may count in part. */
DEVICE_INLINE float2 sum_band(const launch &tile, uint32_t line, uint32_t channel,
                              const bin_band &band, uint32_t lane, uint32_t lanes)
{
    const uint32_t last = band.count - 1;
    power_sum sum = empty_sum();

    if (lane == 0)
        add_to_band(tile, line, channel, band, 0, max(last, 1U), band.count, sum,
                    [&](uint32_t i) { return band_share(&band, i); });
#pragma unroll 2
    for (uint32_t first = 1 + lane; first < last; first += CELLS_TOGETHER * lanes)
        add_to_band(tile, line, channel, band, first, lanes, last, sum,
                    [](uint32_t) { return 1.0F; });
    return root_of(sum, BAND_RULE, band.root_gain);
}

/* Neighbouring threads share a band of a channel of a line. */
DEVICE_INLINE void run_write_bands(const launch &tile)
{
    const merge rule = BAND_RULE;
    const uint64_t thread = (uint64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    const uint32_t row = (uint32_t)(thread / tile.frame.row_lanes);
    const band_lane mine = tile.frame.band_lanes[(uint32_t)thread - row * tile.frame.row_lanes];
    const uint32_t channel = opaque(row % shape_joined_channels(&SHAPE));
    const uint32_t line = row / shape_joined_channels(&SHAPE);
    const uint32_t lanes = line < tile.frame.lines ? mine.lanes : 0;
    const uint32_t lane = threadIdx.x & (lanes - 1);
    float2 *shares = (float2 *)block_shared_memory() + threadIdx.x;
    float2 root = make_float2(0, 0);

    if (lanes) {
        const bin_band band = tile.frame.bands[mine.band];

        root = sum_band(tile, tile.frame.first_line + line, channel, band, lane, lanes);
    }
    for (uint32_t apart = tile.frame.most_lanes / 2; apart > 0; apart /= 2) {
        power_sum both = empty_sum();

        if (lane >= apart && lane < 2 * apart)
            *shares = root;
        if (apart < WARP_THREADS)
            __syncwarp();
        else
            __syncthreads();
        if (lane >= apart || apart >= lanes)
            continue;
        add_root(both, rule, root);
        add_root(both, rule, shares[apart]);
        root = root_of(both, rule);
    }
    if (lanes && lane == 0)
        store_result(tile, result_row(tile, line, channel), mine.band, root);
}
