/* Joins lines, channels and frames, cell by cell. */
#include "daemon/engine/cpu/frame_loops.h"

void even_lines(const struct scan_tap *tap, const float *before, const float *after, size_t cells,
                float *restrict to)
{
    struct scan_tap weights = *tap;

    /* A weight of 0 would turn an infinite line to NaN. */
    if (tap->before == tap->after) {
        memcpy(to, before, cells * sizeof *to);
        return;
    }
    for (size_t i = 0; i < cells; i++)
        to[i] = scan_between(&weights, before[i], after[i]);
}

SHARED_INLINE void add_to_run_by(enum merge rule, const float *roots, size_t cells,
                                 double *restrict sums)
{
    for (size_t i = 0; i < cells; i++)
        sums[i] = merged(rule, sums[i], (double)roots[i] * (double)roots[i]);
}

void add_to_run(enum merge rule, const float *roots, size_t cells, double *sums)
{
    if (rule == MERGE_SUM)
        add_to_run_by(MERGE_SUM, roots, cells, sums);
    else if (rule == MERGE_MIN)
        add_to_run_by(MERGE_MIN, roots, cells, sums);
    else
        add_to_run_by(MERGE_MAX, roots, cells, sums);
}

void add_to_kurtosis(const float *roots, size_t cells, double *sums)
{
#pragma GCC ivdep
    for (size_t i = 0; i < cells; i++) {
        double power = (double)roots[i] * (double)roots[i];

        sums[i] += power;
        sums[cells + i] += power * power;
    }
}

void combine_channels(const float *from, uint32_t channels, size_t cells, float *restrict to)
{
    const struct scale_step none = {0};
    double sums[RESULT_BLOCK];

    for (size_t first = 0; first < cells; first += RESULT_BLOCK) {
        size_t count = min_u64(cells - first, RESULT_BLOCK);

        memset(sums, 0, count * sizeof *sums);
        for (size_t channel = 0; channel < channels; channel++)
            add_to_run(MERGE_SUM, from + channel * cells + first, count, sums);
        for (size_t i = 0; i < count; i++)
            to[first + i] = step_finish(SCALE_MAGNITUDE, &none, sums[i]);
    }
}

void add_pair(const float *previous, const float *next, size_t cells, double *sums)
{
#pragma GCC ivdep
    for (size_t i = 0; i < cells; i++) {
        double last[] = {previous[2 * i], previous[2 * i + 1]};
        double own[] = {next[2 * i], next[2 * i + 1]};

        sums[i] += own[0] * last[0] + own[1] * last[1];
        sums[cells + i] += own[1] * last[0] - own[0] * last[1];
    }
}

void widen_bins(const float *bins, size_t cells, double *to)
{
#pragma GCC ivdep
    for (size_t i = 0; i < cells; i++) {
        to[i] = bins[2 * i];
        to[cells + i] = bins[2 * i + 1];
    }
}

SHARED_INLINE struct repeat_state state_at(enum repeat_mode mode, struct repeat_planes states,
                                           size_t at)
{
    return (struct repeat_state){states.total[at], repeat_keeps_other(mode) ? states.other[at] : 0,
                                 repeat_keeps_unit(mode) ? states.unit[at] : 0};
}

SHARED_INLINE void store_state(enum repeat_mode mode, struct repeat_planes states, size_t at,
                               struct repeat_state state)
{
    states.total[at] = state.total;
    if (repeat_keeps_other(mode))
        states.other[at] = state.other;
    if (repeat_keeps_unit(mode))
        states.unit[at] = state.unit;
}

SHARED_INLINE void add_repeat_as(enum repeat_mode mode, const float *roots, uint32_t index,
                                 struct repeat_planes states, size_t at, size_t cells)
{
    if (index == 0) {
#pragma GCC ivdep
        for (size_t i = 0; i < cells; i++)
            store_state(mode, states, at + i,
                        repeat_add(mode, (struct repeat_state){0}, roots[i], 0));
        return;
    }
#pragma GCC ivdep
    for (size_t i = 0; i < cells; i++)
        store_state(mode, states, at + i,
                    repeat_add(mode, state_at(mode, states, at + i), roots[i], index));
}

SHARED_INLINE void finish_repeats_as(enum repeat_mode mode, uint32_t frames,
                                     struct repeat_planes states, size_t at, size_t cells,
                                     float *restrict to)
{
    for (size_t i = 0; i < cells; i++)
        to[i] = repeat_root(mode, state_at(mode, states, at + i), frames);
}

/* Calls `function` with the mode as a constant. */
#define IN_MODE(function, ...)                                                                     \
    (mode == REPEAT_MEAN      ? function(REPEAT_MEAN, __VA_ARGS__)                                 \
     : mode == REPEAT_MAX     ? function(REPEAT_MAX, __VA_ARGS__)                                  \
     : mode == REPEAT_SPECKLE ? function(REPEAT_SPECKLE, __VA_ARGS__)                              \
                              : function(REPEAT_DECORRELATION, __VA_ARGS__))

void add_repeat(enum repeat_mode mode, const float *roots, uint32_t index,
                const struct repeat_planes *states, size_t at, size_t cells)
{
    IN_MODE(add_repeat_as, roots, index, *states, at, cells);
}

void finish_repeats(enum repeat_mode mode, uint32_t frames, const struct repeat_planes *states,
                    size_t at, size_t cells, float *to)
{
    IN_MODE(finish_repeats_as, frames, *states, at, cells, to);
}
