/* Chooses a text's columns of samples, and its column of times, by their names and values. */
#pragma once

#include "client/files/csv/layout.h"

#define NO_TIME SIZE_MAX

struct csv_columns {
    size_t time;           /* or NO_TIME */
    double unit_s;         /* of a time of 1; 0: unknown */
    bool has_milliseconds; /* in the column after the times */
    bool shows_gaps;       /* that column would be even if no row were missing */
    double rate;           /* that a header states; or 0 */
    bool are_named;        /* they are channels, and not a line's samples */
    size_t count;          /* of samples */
    size_t *places;        /* for each of the layout's columns: 0, or 1 more than its channel */
};

/* `names` is --variable, or NULL. Free `places` after a failure too. */
int csv_choose_columns(const struct csv_layout *layout, const char *names,
                       struct csv_columns *columns, struct error *error);
