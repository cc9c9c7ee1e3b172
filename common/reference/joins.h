/* Joins several cells to one: the lines of a run, the frames of a group, the bins of a band. */
#pragma once

#include "common/reference/interval.h"
#include "common/reference/reference.h"

/* Cell i is cells[(first + i) % period * step]. */
struct series {
    const union cell *cells;
    uint64_t step;
    uint64_t period;
    uint64_t first;
    uint64_t count;
};

static inline union cell series_at(struct series series, uint64_t i)
{
    uint64_t at = series.first + i;

    return series.cells[(at < series.period ? at : at % series.period) * series.step];
}

static inline uint64_t series_distinct(struct series series)
{
    return min_u64(series.count, series.period);
}

/* How many cells that distinct one stands for. */
static inline double series_weight(struct series series, uint64_t i)
{
    return series.count <= series.period ? 1 : (double)divide_up(series.count - i, series.period);
}

/* The same lines of a later channel. */
static inline struct series series_of_channel(struct series series, uint32_t channel)
{
    series.cells += channel;
    return series;
}

/* The share by which float32 may miss a sum of so many terms, beside what their slack allows. */
double sum_rounding(const struct reference_job *job, uint64_t terms);
/* The same for a sum in a ratio, from which the terms' slack may cancel. */
double ratio_rounding(const struct reference_job *job, uint64_t terms);

/* `total` with `weight` times `more`, or else the greater or the lesser of the two. */
struct interval power_joined(struct interval total, struct interval more, double weight,
                             enum merge rule);
/* `total` with `weight` times `more`, which may be missed by the share `rounding`. */
struct disc disc_joined(struct disc total, struct disc more, double weight, double rounding);
/* Times `gain`, and rounded as a sum that may be missed by the share `rounding`. */
struct interval power_finished(struct interval sum, double gain, double rounding);

/* The sum, the most or the least of their powers. */
struct interval series_power(struct series series, enum merge rule);
/* The angle between two axes, once a vector along one has moved by `share` of its length. */
struct interval angle_moved(double angle, double share);

/* The result of `repeats`. */
struct interval group_result(const struct reference *reference, struct series frames);
