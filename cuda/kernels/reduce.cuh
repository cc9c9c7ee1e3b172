/* The kernels that mix lines: they sum a frame's columns, and join slices in float64. */
#pragma once

#include "cuda/kernels/bins.cuh"
#include "cuda/kernels/rows.cuh"

/* A power of two, by which a slice's columns shrink lest their sum overflow. */
#define COLUMN_SHARE (1.0F / SLICE_LINES)

/* A thread for each pair of each slice. It sums what the codes differ from the slice's first by. */
DEVICE_INLINE void run_sum_columns(const launch &tile)
{
    const uint32_t pairs = shape_pairs(&SHAPE);
    const uint32_t channels = tile_channels(tile);
    share mine = share_of(tile, pairs, thread_in_grid());

    if (mine.line >= tile.slices)
        return;
    if (SHAPE.interleaved > 1) {
        uint32_t in_slice = thread_in_grid() % (pairs * channels);

        mine = {0, mine.line, in_slice % channels, in_slice / channels};
    }

    const slice lines = slice_of(tile, mine.line, true);
    const decoder how = decoder_of(tile, mine.channel);
    const uint32_t sample = mine.rank * 2 / COMPONENTS;
    const source first = source_of(tile, lines.line);
    auto read = [&](uint32_t line) {
        source from = {first.line_bit + line * tile.recipe.contract.input.line_bits, first.sample,
                       true, 1};

        return read_sample(reader_at(tile, from, how, sample), 0, true,
                           SHAPE.length % 2 == 0 || sample + 1 < SHAPE.length);
    };
    const levels base = has_short_codes() ? zero_codes() : read(0);
    float2 sum = make_float2(0, 0);

#pragma unroll 8
    for (uint32_t line = 0; line < lines.lines; line++) {
        levels codes = read(line);

        sum = multiply_add(make_float2(level_less(&SHAPE, codes.x, base.x, false),
                                       level_less(&SHAPE, codes.y, base.y, false)),
                           COLUMN_SHARE, sum);
    }

    double *sums = partial_of(tile, mine.line, 1, mine.channel, 2 * pairs) + 2 * mine.rank;
    auto whole = [&](level code, float rest) {
        double value = (double)code.high + (double)code.middle + (double)code.low;

        return has_short_codes() ? (double)rest : value * (lines.lines * COLUMN_SHARE) + rest;
    };

    sums[0] = whole(base.x, sum.x);
    sums[1] = whole(base.y, sum.y);
}

/*
 * Joins the slices of each run, in an order that the launch alone fixes. `finish(series, run, cell,
 * sums)` gets each run that has ended, those of a series in turn.
 */
template <uint32_t NUMBERS, typename Finish>
DEVICE_INLINE void join_slices(const launch &tile, uint32_t cells, merge rule, Finish finish)
{
    const joining &work = tile.joining;
    const slicing &cut = tile.slicing;
    double *shared = (double *)block_shared_memory() + threadIdx.x * NUMBERS;
    const uint32_t width = BLOCK_THREADS / work.lanes;
    const uint32_t lane = threadIdx.x / width;
    const uint32_t index = blockIdx.x * width + threadIdx.x % width;
    const uint32_t series = index / cells;
    const uint32_t cell = index % cells;

    for (uint32_t run = 0; run < cut.series_runs; run++) {
        const double *partials =
            tile.partials + cell +
            (size_t)(series * cut.series_runs + run) * cut.run_slices * NUMBERS * cells;
        double sums[NUMBERS] = {};

#pragma unroll 4
        for (uint32_t slice = lane; series < work.series && slice < cut.run_slices;
             slice += work.lanes)
            for (uint32_t k = 0; k < NUMBERS; k++)
                sums[k] = merged(rule, sums[k], partials[((size_t)slice * NUMBERS + k) * cells]);
        if (work.lanes > 1) {
            __syncthreads();
            for (uint32_t k = 0; k < NUMBERS; k++)
                shared[k] = sums[k];
            __syncthreads();
        }
        if (series >= work.series || lane != 0)
            continue;
        for (uint32_t k = 0; k < NUMBERS; k++) {
            for (uint32_t other = 1; other < work.lanes; other++)
                sums[k] = merged(rule, sums[k], shared[other * width * NUMBERS + k]);
            if (work.resumes)
                sums[k] = merged(rule, tile.sums[(size_t)k * cells + cell], sums[k]);
            if (!work.finishes)
                tile.sums[(size_t)k * cells + cell] = sums[k];
        }
        if (work.finishes)
            finish(series, run, cell, sums);
    }
}

DEVICE_INLINE void run_join_background(const launch &tile)
{
    const uint32_t cells = tile_channels(tile) * 2 * shape_pairs(&SHAPE);

    join_slices<1>(
        tile, cells, MERGE_SUM, [&](uint32_t frame, uint32_t, uint32_t cell, const double *sum) {
            level mean =
                level_of_value(&SHAPE, *sum * SLICE_LINES / (double)tile.joining.run_lines);
            size_t at = (size_t)(tile.joining.first_frame + frame) * cells + cell;

            if (SHAPE.dithers && level_is_single(&SHAPE))
                mean.middle += fmaf(dither_unit(mean.middle), dither_at(~cell), mean.low);
            if (level_is_single(&SHAPE))
                ((float2 *)tile.background)[at] = make_float2(mean.high, mean.middle);
            else
                ((float4 *)tile.background)[at] = make_float4(mean.high, mean.middle, mean.low, 0);
        });
}

/* Where a frame's runs come in several launches, the least variance so far follows the sums. */
DEVICE_INLINE void run_join_pattern(const launch &tile)
{
    const uint32_t cells = tile_channels(tile) * SHAPE.bins;
    const bool is_whole = tile.slicing.series_runs > 1;
    double least = 0;

    join_slices<PATTERN_SUMS>(
        tile, cells, MERGE_SUM,
        [&](uint32_t frame, uint32_t run, uint32_t cell, const double *sums) {
            double *kept = tile.sums + (size_t)PATTERN_SUMS * cells + cell;
            float *chosen =
                tile.pattern + 2 * ((size_t)(tile.joining.first_frame + frame) * cells + cell);

            if (!is_whole)
                least = *kept;
            step_choose_run(sums, (double)tile.joining.run_lines, tile.joining.is_first && run == 0,
                            &least, &chosen[0], &chosen[1]);
            if (!is_whole)
                *kept = least;
        });
}

DEVICE_INLINE void run_join_average(const launch &tile)
{
    const recipe &chain = tile.recipe;

    join_slices<1>(tile, tile_channels(tile) * SHAPE.bins, (merge)SHAPE.rule,
                   [&](uint32_t run, uint32_t, uint32_t cell, const double *sum) {
                       step_split split = step_split_wide(*sum);

                       split.power *= tile.weight;
                       encode_store((sample_type)SHAPE.output, &chain.encode,
                                    output_of(tile, run, cell / SHAPE.bins), cell % SHAPE.bins,
                                    step_scale_split((scale)SHAPE.scale, &chain.scale, split));
                   });
}
