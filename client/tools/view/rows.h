/* The rows of a waterfall at one speed. Each has the extremes of all lines in its stretch of time.
 */
#pragma once

#include "client/tools/view/extremes.h"

#include <stdbool.h>

#define WATERFALL_ROWS 300

struct row {
    uint64_t number; /* its start on the monotonic clock, in rows */
    uint64_t stamp;  /* of its last change; 0: it was never used */
    bool has_lines;
    bool has_loss; /* frames of its time never reached the view */
    float *values;
};

struct rows {
    uint64_t row_ns;
    uint32_t columns;
    uint32_t grain; /* bins in a column */
    struct extreme extreme;
    uint64_t id; /* tells these rows, and their copies, from all others */
    uint64_t newest;
    uint64_t stamp;
    struct row ring[WATERFALL_ROWS];
};

struct interval {
    uint64_t from_ns;
    uint64_t to_ns;
};

/*
 * Joins `values` to the row in which the interval begins, and to those up to the one in which the
 * next does. NULL marks them as lost.
 */
void rows_add(struct rows *rows, struct interval interval, const float *values);

/* NULL where nothing came in its time, or that is too long ago. */
const struct row *rows_find(const struct rows *rows, uint64_t number);

/* Brings `copy`, which may be of other rows or all zeros, up to date. */
void rows_copy(const struct rows *rows, struct rows *copy);

/* Leaves all zeros. */
void rows_free(struct rows *rows);
