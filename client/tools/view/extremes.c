/* Cuts indices into cells, and gives each cell the most extreme of its values. */
#include "client/tools/view/extremes.h"

#include "common/base/numbers.h"

#include <math.h>
#include <stdbool.h>

/* Cells are of one size, since the maximum of more noise is brighter and would show as stripes. */
struct cells cells_cut(uint32_t first, uint32_t end, uint32_t total, uint32_t pixels)
{
    struct cells cells = {.first = (uint32_t)min_u64(first, total - 1)};

    cells.indices = (uint32_t)clamp_u64(end, cells.first + 1, total) - cells.first;
    cells.each = (uint32_t)divide_up(cells.indices, max_u64(pixels, 1));
    cells.count = (uint32_t)divide_up(cells.indices, cells.each);
    return cells;
}

/* An index reaches half a step to either side. */
struct cells cells_cut_log(struct cells indices, double zero, uint32_t pixels, uint32_t *starts)
{
    struct cells cells = {indices.first, indices.indices, 1, (uint32_t)max_u64(pixels, 1), starts};
    double low = cells.first - 0.5 - zero;

    for (uint32_t cell = 0; cell < cells.count; cell++) {
        double past = low * expm1(log1p(cells.indices / low) * cell / cells.count);

        starts[cell] = cells.first + (uint32_t)fmin(past, cells.indices - 1);
    }
    return cells;
}

uint32_t cells_start(const struct cells *cells, uint32_t cell)
{
    if (cell >= cells->count)
        return cells->first + cells->indices;
    return cells->starts ? cells->starts[cell] : cells->first + cell * cells->each;
}

uint32_t cells_values(const struct cells *cells, uint32_t grain)
{
    return (cells->first + cells->indices - 1) / grain - cells->first / grain + 1;
}

/* Which of the values that the cells touch are one cell's: at least one. */
struct reach {
    uint32_t first;
    uint32_t last;
};

SHARED_INLINE struct reach reach_of(const struct cells *cells, uint32_t cell, uint32_t grain)
{
    uint32_t first = cells_start(cells, cell);
    uint32_t last = (uint32_t)max_u64(cells_start(cells, cell + 1), first + 1) - 1;

    if (grain == 1)
        return (struct reach){first - cells->first, last - cells->first};
    return (struct reach){first / grain - cells->first / grain,
                          last / grain - cells->first / grain};
}

SHARED_INLINE float further(struct extreme extreme, float so_far, float value)
{
    if (extreme.kind == EXTREME_HIGHEST)
        return value > so_far ? value : so_far;
    if (extreme.kind == EXTREME_LOWEST)
        return value < so_far ? value : so_far;
    bool is_further = extreme.kind == EXTREME_FURTHEST &&
                      fabsf(value - extreme.centre) > fabsf(so_far - extreme.centre);

    return (is_further || so_far == -INFINITY) && value > -INFINITY ? value : so_far;
}

static float nothing_yet(struct extreme extreme)
{
    return extreme.kind == EXTREME_LOWEST ? INFINITY : -INFINITY;
}

void extreme_clear(struct extreme extreme, float *so_far, size_t count)
{
    for (size_t i = 0; i < count; i++)
        so_far[i] = nothing_yet(extreme);
}

SHARED_INLINE void join(struct extreme extreme, float *restrict so_far,
                        const float *restrict values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        so_far[i] = further(extreme, so_far[i], values[i]);
}

/* Each kind that is common gets a loop with no branch in it. */
void extreme_join(struct extreme extreme, float *so_far, const float *values, size_t count)
{
    if (extreme.kind == EXTREME_HIGHEST)
        join(HIGHEST, so_far, values, count);
    else if (extreme.kind == EXTREME_LOWEST)
        join(LOWEST, so_far, values, count);
    else if (extreme.kind == EXTREME_FURTHEST)
        join((struct extreme){EXTREME_FURTHEST, extreme.centre}, so_far, values, count);
    else
        join(extreme, so_far, values, count);
}

SHARED_INLINE void pool(struct extreme extreme, const float *restrict values, uint32_t grain,
                        struct cells cells, float *restrict out)
{
    for (uint32_t cell = 0; cell < cells.count; cell++) {
        struct reach reach = reach_of(&cells, cell, grain);
        float found = nothing_yet(extreme);

        for (size_t i = reach.first; i <= reach.last; i++)
            found = further(extreme, found, values[i]);
        out[cell] = found;
    }
}

/* What a fast scanner's frames need, and so without the search for each cell's reach. */
static void pool_evenly(const float *restrict values, struct cells cells, float *restrict out)
{
    for (size_t cell = 0, i = 0; cell < cells.count; cell++) {
        size_t end = min_u64(i + cells.each, cells.indices);
        float found = -INFINITY;

        for (; i < end; i++)
            found = further(HIGHEST, found, values[i]);
        out[cell] = found;
    }
}

void extreme_pool(struct extreme extreme, const float *values, uint32_t grain,
                  const struct cells *cells, float *out)
{
    if (extreme.kind == EXTREME_HIGHEST && grain == 1 && !cells->starts)
        pool_evenly(values, *cells, out);
    else if (extreme.kind == EXTREME_HIGHEST)
        pool(HIGHEST, values, grain, *cells, out);
    else
        pool(extreme, values, grain, *cells, out);
}

void extreme_pick(const float *levels, const float *values, const struct cells *cells, float *out)
{
    for (uint32_t cell = 0; cell < cells->count; cell++) {
        struct reach reach = reach_of(cells, cell, 1);
        size_t top = reach.first;

        for (size_t i = top; i <= reach.last; i++)
            top = levels[i] > levels[top] ? i : top;
        out[cell] = levels[top] > 0 ? values[top] : -INFINITY;
    }
}
