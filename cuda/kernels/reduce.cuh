/* The kernels that mix lines: a frame's mean, its fixed pattern, and averages. All in float64. */
#pragma once

#include "cuda/kernels/lines.cuh"

/* What one thread has of one column. */
struct cell {
    uint32_t run;
    uint32_t column;
    uint32_t columns;
};

/*
 * Joins COUNT values of each line of each run of the tile, in an order that the launch alone fixes.
 * `add(cell, line, sums)` joins one line, and `finish(cell, sums)` gets a run that has ended.
 */
template <uint32_t COUNT, typename Add, typename Finish>
DEVICE_INLINE void reduce_columns(const launch &tile, uint32_t columns, merge rule, Add add,
                                  Finish finish)
{
    const reduction &work = tile.reduction;
    double *shared = (double *)block_shared_memory() + threadIdx.x * COUNT;
    uint32_t width = BLOCK_THREADS / work.lanes;
    uint32_t lane = threadIdx.x / width;
    uint32_t index = blockIdx.x * width + threadIdx.x % width;
    uint32_t lines = tile.lines / work.runs;
    cell mine = {index / columns, index % columns, columns};
    double sums[COUNT] = {};

    if (mine.run < work.runs) {
#pragma unroll 4
        for (uint32_t line = lane; line < lines; line += work.lanes)
            add(mine, mine.run * lines + line, sums);
    }
    for (uint32_t k = 0; k < COUNT; k++)
        shared[k] = sums[k];
    __syncthreads();
    if (mine.run >= work.runs || lane != 0)
        return;
    for (uint32_t k = 0; k < COUNT; k++) {
        size_t kept = (size_t)k * columns + mine.column;

        for (uint32_t other = 1; other < work.lanes; other++)
            sums[k] = merged(rule, sums[k], shared[other * width * COUNT + k]);
        if (work.resumes)
            sums[k] = merged(rule, work.sums[kept], sums[k]);
        if (!work.finishes)
            work.sums[kept] = sums[k];
    }
    if (work.finishes)
        finish(mine, sums);
}

DEVICE_INLINE float2 spectrum_at(const launch &tile, const cell &at, uint32_t line)
{
    return ((const float2 *)tile.spectra)[(size_t)line * at.columns + at.column];
}

static __global__ void frame_mean(const launch tile)
{
    uint32_t width = tile.background_pitch;

    reduce_columns<1>(
        tile, tile.channels * width, MERGE_SUM,
        [&](const cell &at, uint32_t line, double *sum) {
            *sum += decode_scattered(tile, tile.decoders[tile.first_channel + at.column / width],
                                     line, at.column % width);
        },
        [&](const cell &at, const double *sum) {
            tile.background[at.column] = (float)(*sum / (double)tile.reduction.run_lines);
        });
}

/* The sums are of re, im and power. The least variance so far is kept after them. */
static __global__ void pattern(const launch tile)
{
    const reduction &work = tile.reduction;

    reduce_columns<PATTERN_SUMS>(
        tile, tile.channels * tile.recipe.contract.output.samples, MERGE_SUM,
        [&](const cell &at, uint32_t line, double *sums) {
            float2 bin = spectrum_at(tile, at, line);

            for (uint32_t number = 0; number < PATTERN_SUMS; number++)
                sums[number] += pattern_term(number, bin.x, bin.y);
        },
        [&](const cell &at, const double *sums) {
            double *least = work.sums + (size_t)PATTERN_SUMS * at.columns + at.column;
            float *chosen = tile.pattern + 2 * (size_t)at.column;

            step_choose_run(sums, (double)work.run_lines, work.is_first, least, &chosen[0],
                            &chosen[1]);
        });
}

static __global__ void average(const launch tile)
{
    const recipe &chain = tile.recipe;
    uint32_t bins = chain.contract.output.samples;

    reduce_columns<1>(
        tile, tile.channels * bins, chain.contract.sums.rule,
        [&](const cell &at, uint32_t line, double *sum) {
            float2 bin = spectrum_at(tile, at, line);

            *sum = merged(chain.contract.sums.rule, *sum, average_term(0, bin.x, bin.y));
        },
        [&](const cell &at, const double *sum) {
            double weight = average_weight(&chain.average, chain.contract.run_lines);

            store_value(tile, output_of(tile, at.run, at.column / bins), at.column % bins,
                        step_finish(chain.scale.kind, &tile.recipe.scale, *sum * weight));
        });
}
