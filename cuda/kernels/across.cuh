/*
 * A transform across the lines of frames, or across the channels of lines. Either is one of the
 * columns of a matrix: a team takes a column, and a block neighbouring ones, whose values adjoin.
 */
#pragma once

#include "cuda/kernels/bins.cuh"
#include "cuda/kernels/rows.cuh"

struct column {
    const float2 *from; /* its first row, in the first channel that it sums */
    size_t to;          /* the first row of its result */
    uint32_t channel;
};

DEVICE_INLINE uint32_t columns_in()
{
    return FRAME.channels * FRAME.bins;
}

DEVICE_INLINE uint32_t columns_out()
{
    return FRAME.channels / FRAME.summed * FRAME.bins;
}

DEVICE_INLINE column column_at(const launch &tile, uint32_t number)
{
    const size_t matrix = number / columns_out();
    const uint32_t within = opaque(number % columns_out());
    const uint32_t channel = within / FRAME.bins * FRAME.summed;

    return {(const float2 *)tile.frame.from + matrix * tile.frame.rows * columns_in() +
                (channel * FRAME.bins + opaque(within % FRAME.bins)),
            matrix * SHAPE.size * columns_out() + within, channel};
}

/* A row that is not there is padding. */
DEVICE_INLINE float2 load_point(const float2 *from, bool is_there)
{
    return is_there ? __ldg(from) : make_float2(0, 0);
}

DEVICE_INLINE float row_weight(const launch &tile, size_t row, bool is_there)
{
    return is_there ? __ldg(tile.frame.weights + row) : 0;
}

/* `value` is a bin, or a magnitude and anything. */
DEVICE_INLINE void store_row(const launch &tile, const column &mine, uint32_t row, float2 value)
{
    const size_t at = mine.to + (size_t)row * columns_out();

    if (FRAME.transmitters > 1)
        value = value * __ldg((const float2 *)tile.frame.turns + row +
                              mine.channel / (FRAME.channels / FRAME.transmitters) * SHAPE.size);
    if (SHAPE.scale == SCALE_COMPLEX)
        ((float2 *)tile.frame.to)[at] = value;
    else
        tile.frame.to[at] = value.x;
}

/* Calls use(slot, row, rows after that, is_there) for each of the thread's points. */
template <typename Use> DEVICE_INLINE void each_row(const launch &tile, const member &me, Use use)
{
    const pass first = FUSED.pass[0];
    const uint32_t step = butterflies(first);

    each_round(first, me.rank, [&](uint32_t round, uint32_t j) {
        /* Made anew each time, since keeping the outcome for every slot takes too many registers.
         */
        const int32_t left = (int32_t)(fresh(tile.frame.rows) - j);

#pragma unroll
        for (uint32_t k = 0; k < first.radix; k++)
            use(round * first.radix + k, j, k * step,
                k * step < SHAPE.length && (int32_t)(k * step) < left);
    });
}

DEVICE_INLINE void load_column(const launch &tile, const member &me, const float2 *from,
                               float2 *points)
{
    each_row(tile, me, [&](uint32_t slot, uint32_t row, uint32_t further, bool is_there) {
        points[slot] = load_point(
            from + (size_t)row * columns_in() + (size_t)further * columns_in(), is_there);
    });
}

/* A team past the last column repeats that, and stores nothing. */
DEVICE_INLINE void run_across(const launch &tile)
{
    const member me = member_of_thread(true);
    /* Backwards, since what was written last may still be in the cache. */
    const uint32_t number = (gridDim.x - 1 - blockIdx.x) * FUSED.group + me.team;
    const column mine = column_at(tile, min(number, tile.frame.columns - 1));
    float2 held[MOST_HELD + 1];
    float2 next[MOST_HELD]; /* the next channel arrives while this one is transformed */
    kept_tables none;
    tally so_far;

    clear_tally(tile, so_far);
    load_column(tile, me, mine.from, next);
#pragma unroll 1
    for (uint32_t step = 0; step < FRAME.summed; step++) {
        each_row(tile, me, [&](uint32_t slot, uint32_t row, uint32_t further, bool is_there) {
            held[slot] = next[slot] * row_weight(tile, (size_t)row + further, is_there);
        });
        if (step + 1 < FRAME.summed)
            load_column(tile, me, mine.from + (step + 1) * FRAME.bins, next);
        if (step > 0)
            sync_group();
        transform<0>(tile, me, me, none, held);
        add_to_result(tile, me.rank, 0, 0, so_far, held);
    }
    finish_bins(tile, me.rank, so_far, held);
    if (number < tile.frame.columns)
        each_bin(me.rank,
                 [&](slot_bin at) { store_row(tile, mine, (uint32_t)at.bin, held[at.slot]); });
}

/* On either side of cuFFT a thread has one point. Calls body(column, index, its place there). */
template <typename Body> DEVICE_INLINE void with_point(const launch &tile, Body body)
{
    const uint32_t index = thread_in_grid() / tile.frame.columns;
    const uint32_t number = opaque(thread_in_grid() % tile.frame.columns);

    if (index < SHAPE.size)
        body(column_at(tile, tile.frame.first_column + number), index,
             (float2 *)tile.transforms + (size_t)number * SHAPE.size + index);
}

DEVICE_INLINE void run_gather_columns(const launch &tile)
{
    with_point(tile, [&](const column &mine, uint32_t index, float2 *point) {
        const bool is_there = index < tile.frame.rows;

        *point = load_point(mine.from + (size_t)index * columns_in(), is_there) *
                 row_weight(tile, index, is_there);
    });
}

DEVICE_INLINE void run_scatter_columns(const launch &tile)
{
    with_point(tile, [&](const column &mine, uint32_t index, float2 *point) {
        float2 value = *point;

        if (SHAPE.scale != SCALE_COMPLEX)
            value.x = step_magnitude(value.x, value.y);
        store_row(tile, mine, centred_place(SHAPE.size, index), value);
    });
}
