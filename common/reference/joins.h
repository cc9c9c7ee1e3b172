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
    return series.cells[(series.first + i) % series.period * series.step];
}

/* The share by which float32 may miss a sum of so many terms, beside what their slack allows. */
double sum_rounding(const struct reference_job *job, uint64_t terms);

/* `total` with `weight` times `more`, or where `is_max`, the greater of the two. */
struct interval power_joined(struct interval total, struct interval more, double weight,
                             bool is_max);
/* `total` with `weight` times `more`, which may be missed by the share `rounding`. */
struct disc disc_joined(struct disc total, struct disc more, double weight, double rounding);
/* Times `gain`, and rounded as a sum that may be missed by the share `rounding`. */
struct interval power_finished(struct interval sum, double gain, double rounding);

/* What an accumulator holds of these lines: the sum or maximum of powers, or the sum of pairs. */
union cell run_sum(const struct reference *reference, struct series lines);
/* The result of `average`. */
union cell run_result(const struct reference *reference, struct series lines);
/* The result of `repeats`. */
struct interval group_result(const struct reference *reference, struct series frames);
