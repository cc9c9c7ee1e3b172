/*
 * The chain for a long line, in two kernels that pass over it once each. The line is a matrix in
 * which a team transforms one column, and a block takes neighbouring columns, whose values adjoin.
 */
#pragma once

#include "cuda/kernels/bins.cuh"
#include "cuda/kernels/rows.cuh"

/* Its rank is the first of its columns. */
DEVICE_INLINE share share_of_block(const launch &tile)
{
    share mine = share_of(tile, ceiling(FUSED.columns, FUSED.group), blockIdx.x);

    mine.rank *= FUSED.group;
    return mine;
}

/* A team past the last column repeats that, and stores nothing. */
DEVICE_INLINE bool has_column(const share &block, const member &me)
{
    return FUSED.columns % FUSED.group == 0 || block.rank + me.team < FUSED.columns;
}

DEVICE_INLINE uint32_t column_of(const share &block, const member &me)
{
    return has_column(block, me) ? block.rank + me.team : FUSED.columns - 1;
}

DEVICE_INLINE float2 *matrix_of(const launch &tile, uint32_t row)
{
    return (float2 *)tile.transforms + (size_t)row * tile.transform_pitch;
}

DEVICE_INLINE void run_first_stage(const launch &tile)
{
    const pass first = FUSED.pass[0];
    const pass last = last_pass();
    const share block = share_of_block(tile);
    const member reading = member_of_thread(true);
    const member me = member_of_thread(false);
    float2 *column = matrix_of(tile, block.row) + column_of(block, me) * shape_column_pitch(&SHAPE);
    float2 held[MOST_HELD];
    kept_tables none;

    each_round(first, reading.rank, [&](uint32_t round, uint32_t j) {
        share mine = block;

        mine.rank = column_of(block, reading) + j * FUSED.columns;
        make_row_points(tile, mine, first.radix, butterflies(first) * FUSED.columns,
                        held + round * first.radix);
    });
    transform<0>(tile, reading, me, none, held);
    each_round(last, me.rank, [&](uint32_t round, uint32_t j) {
#pragma unroll
        for (uint32_t k = 0; k < last.radix; k++)
            if (has_column(block, me) &&
                (!SHAPE.mirrors ||
                 is_under(k * butterflies(last), j, butterflies(last), FUSED.points / 2 + 1)))
                (column + j)[k * butterflies(last)] = held[round * last.radix + k];
    });
}

/* Calls use(slot, address) for each of the thread's points of a row. */
template <typename Use>
DEVICE_INLINE void each_matrix_point(const launch &tile, uint32_t row, const member &me, Use use)
{
    const pass first = FUSED.pass[0];
    const uint32_t pitch = shape_column_pitch(&SHAPE);

    each_round(first, me.rank, [&](uint32_t round, uint32_t j) {
        const float2 *points = matrix_of(tile, row) + (me.column + j * pitch);

#pragma unroll
        for (uint32_t k = 0; k < first.radix; k++)
            use(round * first.radix + k, points + k * butterflies(first) * pitch);
    });
}

template <bool PATTERN> DEVICE_INLINE void run_second_stage(const launch &tile)
{
    const share block = share_of_block(tile);
    const slice lines = slice_of(tile, block.line, PATTERN || SHAPE.averages);
    member me = member_of_thread(true);
    float2 held[MOST_HELD + 1];
    kept_tables tables;
    tally so_far;

    me.column = column_of(block, me);

    const row_place row = {block.line, block.channel, me.column + me.rank * FUSED.earlier};

    clear_tally(tile, so_far);
    if (FUSED.keeps_tables) {
        float2 zeros[MOST_HELD] = {};

        keep_twiddles<0>(tile, me, tables, zeros);
    }
#pragma unroll 1
    for (uint32_t step = 0; step < lines.lines; step++) {
        const uint32_t at = (lines.line + step) * tile_channels(tile) + block.channel;

        each_matrix_point(tile, at, me,
                          [&](uint32_t slot, const float2 *point) { held[slot] = __ldg(point); });
        if (step + 1 < lines.lines)
            each_matrix_point(tile, at + tile_channels(tile), me,
                              [&](uint32_t, const float2 *point) { prefetch((uintptr_t)point); });
        if (step > 0)
            sync_group();
        transform<0>(tile, me, me, tables, held);
        each_bin(row.rank, [&](slot_bin bin) {
            if (SHAPE.mirrors && bin.index != fused_place(bin.slot).base * FUSED.earlier + row.rank)
                held[bin.slot] = conjugate(held[bin.slot]);
        });
        add_line<PATTERN>(tile, row, lines.line + step, step, so_far, held);
    }
    if (has_column(block, me))
        end_slice<PATTERN>(tile, row, lines.lines, true, so_far, held,
                           [&](char *output) { store_to_output(row.rank, held, output); });
}
