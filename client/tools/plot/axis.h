/* An axis: where a value lies along it, its title, and ticks at round values. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#define LABEL_BYTES 96
#define MOST_TICKS 128

/* Values run evenly from `low` to `high`, between two shares of the axis's length. */
struct axis_piece {
    double from;
    double to;
    double low;
    double high;
};

struct plot_axis {
    char name[LABEL_BYTES];
    char unit[LABEL_BYTES]; /* may be empty */
    bool takes_prefix;      /* such as k or µ */
    bool is_whole;          /* it counts things */
    bool is_logarithmic;    /* its values are powers of ten */
    const json_t *names;    /* NULL, or the number to write for each of the things */
    /* Standard bands have 1 or 3 thirds each, and are called by their nominal centres. */
    int thirds;
    int first_third;    /* from 1 kHz */
    size_t piece_count; /* 2 where a spectrum wraps */
    struct axis_piece pieces[2];
};

struct tick {
    double share;
    char label[LABEL_BYTES]; /* empty for a minor one */
};

struct ruler {
    char title[4 * LABEL_BYTES];
    size_t count;
    struct tick ticks[MOST_TICKS];
};

/* Gives it one piece. */
void axis_span(struct plot_axis *axis, double low, double high);

/* For an axis that is `pixels` long. Labels that stand `side_by_side` need more room. */
void axis_rule(const struct plot_axis *axis, double pixels, bool side_by_side, struct ruler *ruler);

/* Such as "12.5 ms", with the digits that it takes to tell values `resolution` apart. */
void axis_name_value(const struct plot_axis *axis, double value, double resolution,
                     char label[LABEL_BYTES]);
