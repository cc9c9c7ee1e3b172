/* Works a sample rate out of a column of times. */
#pragma once

#include "common/text/text.h"

#include <stdint.h>

#define CLOCK_MARKS 1024

/* Start with all zeros. Times are in any one unit. */
struct row_clock {
    uint64_t rows;
    double first;
    double last;
    double least_step;
    double least_rise; /* the least step above 0 */
    double most_step;
    size_t line_of_least;
    size_t line_of_most;
    unsigned mark_shift;       /* every 2^mark_shift-th time is kept, to see whether they drift */
    double marks[CLOCK_MARKS]; /* after the first */
};

/* Reads a date with a time of day, or a time of day, as seconds. `*has_date` says which. */
bool clock_read_stamp(struct text cell, double *seconds, bool *has_date);

void clock_add(struct row_clock *clock, double time, size_t line);

/* The line near which the times stop rising evenly, as far as their digits show; or 0. */
size_t clock_find_uneven(const struct row_clock *clock);

/* Rows a second, with no more digits than the times bear out; or 0. A time of 1 is `unit_s`. */
double clock_rate(const struct row_clock *clock, double unit_s);
