/* What every reduction keeps while it runs: a few float64 numbers a cell, and how they merge. */
#pragma once

#include "common/base/numbers.h"

#include <stdbool.h>

enum merge {
    MERGE_SUM,
    MERGE_MAX,
    MERGE_PAIRS, /* of enum pair_number. The order of merging matters */
    MERGE_MIN,
};

/* Each is a real part, and the next number its imaginary part. */
enum pair_number {
    PAIR_SUM = 0,   /* of X[i+1] conj(X[i]) */
    PAIR_FIRST = 2, /* X of the first line */
    PAIR_LAST = 4,
    PAIR_NUMBERS = 6,
};

/* Its memory is double[numbers][cells], and under any rule but MERGE_MIN zeros are the empty one.
 */
struct accumulator {
    uint64_t cells;
    uint32_t numbers;
    enum merge rule;
};

SHARED_INLINE uint64_t accumulator_bytes(const struct accumulator *accumulator)
{
    return accumulator->cells * accumulator->numbers * sizeof(double);
}

/* Joins one line's term, or another accumulator's number. A NaN in either stays. */
SHARED_INLINE double merged(enum merge rule, double number, double more)
{
    if (rule == MERGE_SUM)
        return number + more;
    return ((rule == MERGE_MIN ? more < number : more > number) | (more != more)) ? more : number;
}

/* The same in float32, for a few lines at a time. */
SHARED_INLINE float merged_narrow(enum merge rule, float number, float more)
{
    if (rule == MERGE_SUM)
        return number + more;
    return ((rule == MERGE_MIN ? more < number : more > number) | (more != more)) ? more : number;
}

/* Joins the lines that follow to one cell of MERGE_PAIRS. A step leads from number to number. */
SHARED_INLINE void merge_pair_cell(double *to, uint64_t to_step, const double *from,
                                   uint64_t from_step)
{
    double last_re = to[PAIR_LAST * to_step];
    double last_im = to[(PAIR_LAST + 1) * to_step];
    double next_re = from[PAIR_FIRST * from_step];
    double next_im = from[(PAIR_FIRST + 1) * from_step];

    to[PAIR_SUM * to_step] += from[PAIR_SUM * from_step] + (next_re * last_re + next_im * last_im);
    to[(PAIR_SUM + 1) * to_step] +=
        from[(PAIR_SUM + 1) * from_step] + (next_im * last_re - next_re * last_im);
    to[PAIR_LAST * to_step] = from[PAIR_LAST * from_step];
    to[(PAIR_LAST + 1) * to_step] = from[(PAIR_LAST + 1) * from_step];
}

/*
 * Merges `cells` cells of `from`, starting at `first`, into `to`, whose lines came just before.
 * Where `is_new`, it copies them.
 */
void accumulator_merge(const struct accumulator *accumulator, double *to, const double *from,
                       uint64_t first, uint64_t cells, bool is_new);
