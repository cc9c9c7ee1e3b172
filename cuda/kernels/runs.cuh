/* The frame stage's `average`: a tree of float32 sums, and float64 for a run that stays open. */
#pragma once

#include "cuda/kernels/cells.cuh"

/* `lines` counts those from `first` to the run's end, of which the sum takes its share. */
DEVICE_INLINE void sum_pairs(const launch &tile, uint32_t first, uint32_t lines, const cells &mine,
                             power_sum *sums)
{
    float2 earlier[CELLS_TOGETHER];
    float2 later[CELLS_TOGETHER];

    read_spectra(tile, first, mine, earlier);
#pragma unroll 2
    for (uint32_t line = 1; line < min(lines, RUN_FAN + 1); line++) {
        read_spectra(tile, first + line, mine, later);
        each_cell([&](uint32_t i) {
            add_pair(sums[i], earlier[i], later[i]);
            earlier[i] = later[i];
        });
    }
}

/* Makes one line of each few lines of each run. */
DEVICE_INLINE void run_sum_runs(const launch &tile)
{
    const frame_launch &frame = tile.frame;
    const merge rule = (merge)SHAPE.rule;
    cells mine;
    const branch work = take_branch(frame, mine);
    power_sum sums[CELLS_TOGETHER];
    auto sum_lines = [&](auto read) {
#pragma unroll 2
        for (uint32_t line = 0; line < work.lines; line++) {
            float2 roots[CELLS_TOGETHER];

            read(work.first + line, roots);
            each_cell([&](uint32_t i) { add_root(sums[i], rule, roots[i]); });
        }
    };

    if (work.made >= frame.lines)
        return;
    each_cell([&](uint32_t i) { sums[i] = empty_sum(rule); });
    if (frame.from)
        sum_lines([&](uint32_t line, float2 *roots) { read_runs(tile, line, mine, roots); });
    else if (rule == MERGE_PAIRS)
        sum_pairs(tile, work.first, work.left, mine, sums);
    else
        sum_lines([&](uint32_t line, float2 *roots) { read_spectra(tile, line, mine, roots); });
    each_cell([&](uint32_t i) {
        if (mine.is_there[i])
            store_root(frame.to, joined_index(work.made, mine, i),
                       root_of(sums[i], rule, frame.gain));
    });
}

/* Returns the root of the run's mean so far. `sums` is the cell's first number. */
DEVICE_INLINE float2 merge_power(const frame_launch &frame, double *sums, float2 root)
{
    const double power = step_power_wide(root.x, 0) * frame.stretch_weight;

    *sums = frame.resumes ? merged((merge)SHAPE.rule, *sums, power) : power;
    return make_float2((float)sqrt(*sums * frame.run_weight), 0);
}

DEVICE_INLINE float2 merge_pairs(const frame_launch &frame, double *sums, float2 root, float2 first,
                                 float2 last)
{
    const size_t step = (size_t)shape_joined_channels(&SHAPE) * FRAME.bins;
    const double size = sqrt(step_power_wide(root.x, root.y)) * frame.stretch_weight;
    const double more[PAIR_NUMBERS] = {root.x * size, root.y * size, first.x,
                                       first.y,       last.x,        last.y};

    if (frame.resumes)
        merge_pair_cell(sums, step, more, 1);
#pragma unroll
    for (uint32_t number = 0; !frame.resumes && number < PAIR_NUMBERS; number++)
        sums[number * step] = more[number];
    return root_of_wide(sums[PAIR_SUM * step] * frame.run_weight,
                        sums[(PAIR_SUM + 1) * step] * frame.run_weight);
}

/* Merges the one line at `from`, made of a stretch of a run, into the run, whose result goes to
 * `to`. */
DEVICE_INLINE void merge_roots(const launch &tile, const cells &mine)
{
    const frame_launch &frame = tile.frame;
    float2 first[CELLS_TOGETHER];
    float2 last[CELLS_TOGETHER];

    if (SHAPE.rule == MERGE_PAIRS) {
        read_spectra(tile, frame.first_line, mine, first);
        read_spectra(tile, frame.first_line + frame.run_lines - 1, mine, last);
    }
    each_cell([&](uint32_t i) {
        const size_t at = joined_index(0, mine, i);
        const float2 root = load_root(frame.from, at);

        if (mine.is_there[i] && SHAPE.rule == MERGE_PAIRS)
            store_root(frame.to, at, merge_pairs(frame, tile.sums + at, root, first[i], last[i]));
        else if (mine.is_there[i])
            store_root(frame.to, at, merge_power(frame, tile.sums + at, root));
    });
}
