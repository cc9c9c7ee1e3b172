/* The kernels on either side of cuFFT, for the sizes that the kernels' own transform lacks. */
#pragma once

#include "cuda/kernels/bins.cuh"
#include "cuda/kernels/rows.cuh"

DEVICE_INLINE void run_write_points(const launch &tile)
{
    const uint32_t threads = shape_row_threads(&SHAPE, SHAPE.points);
    const share mine = share_of(tile, threads, thread_in_grid());
    float2 *points = (float2 *)tile.transforms + (size_t)mine.row * tile.transform_pitch;
    float2 held[MOST_HELD];

    if (mine.line >= tile.lines)
        return;
    make_row_points(tile, mine, SHAPE.spread, threads, held);
#pragma unroll
    for (uint32_t k = 0; k < SHAPE.spread; k++)
        if (is_under(k * threads, mine.rank, threads, SHAPE.points))
            points[mine.rank + k * threads] = held[k];
}

/* Fills a thread's slots from a row that cuFFT has transformed. */
DEVICE_INLINE void load_bins(const launch &tile, uint32_t row, uint32_t rank, float2 *held)
{
    const float2 *points = (const float2 *)tile.transforms + (size_t)row * tile.transform_pitch;

    if (!SHAPE.paired)
        return each_bin(rank, [&](slot_bin at) { held[at.slot] = __ldg(points + at.index); });
#pragma unroll
    for (uint32_t slot = 0; slot < SHAPE.spread; slot += 2) {
        slot_bin low = bin_in_slot(slot, rank);

        if (low.is_kept || bin_in_slot(slot + 1, rank).is_kept) {
            held[slot] = __ldg(points + low.index);
            held[slot + 1] = __ldg(points + (low.index ? SHAPE.points - low.index : 0));
            unpair(held[slot], held[slot + 1], __ldg((const float2 *)tile.twiddles + low.index));
        }
    }
}

/* The same from the input, where there is no transform. */
DEVICE_INLINE void take_bins(const launch &tile, const share &row, float2 *held)
{
    make_row_points(tile, row, SHAPE.spread, bin_threads(), held);
#pragma unroll
    for (uint32_t slot = 0; slot < SHAPE.spread; slot++)
        held[slot] =
            make_float2(bypass_bin((scale)SHAPE.source_scale, &tile.recipe.bypass, held[slot].x),
                        SHAPE.is_complex ? held[slot].y : 0);
}

template <bool PATTERN> DEVICE_INLINE void run_general(const launch &tile)
{
    const share mine = share_of(tile, bin_threads(), thread_in_grid());

    if (mine.line >= tile.slices)
        return;

    const slice lines = slice_of(tile, mine.line, PATTERN || SHAPE.averages);
    float2 held[MOST_HELD + 1];
    const row_place row = {mine.line, mine.channel, mine.rank};
    tally so_far;

    clear_tally(tile, so_far);
#pragma unroll 2
    for (uint32_t step = 0; step < lines.lines; step++) {
        const uint32_t line = lines.line + step;
        const share at = {line * tile_channels(tile) + mine.channel, line, mine.channel, mine.rank};

        if (SHAPE.bypasses)
            take_bins(tile, at, held);
        else
            load_bins(tile, at.row, mine.rank, held);
        add_line<PATTERN>(tile, row, line, step, so_far, held);
    }
    end_slice<PATTERN>(tile, row, lines.lines, true, so_far, held,
                       [&](char *output) { store_to_output(mine.rank, held, output); });
}
