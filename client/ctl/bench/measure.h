/* Takes a row's figure and its limit. Rows with the same trial share one run of it. */
#pragma once

#include "client/ctl/bench/rows.h"

#define MOST_KEPT 64 /* more than there are of either */

struct result {
    char name[NAME_BYTES];
    const struct row *row;
    double measured;
    double limit;
    double target;        /* 0: none */
    double offered_per_s; /* by the paced lane, or 0 */
    struct outcome outcome;
};

/* Zero all but `options`. */
struct measurer {
    const struct bench_options *options;
    struct {
        const struct trial *trial;
        struct outcome outcome;
    } trials[MOST_KEPT];
    struct kept_test {
        const struct trial *trial;
        const char *name;
        double seconds;
    } tests[MOST_KEPT];
};

int measure_trial(struct measurer *measurer, const struct trial *trial, struct outcome *outcome,
                  struct error *error);

/* `percent` is a ROW_SWEEP's load, as a share of the limit on its rate; else 0. */
int measure_row(struct measurer *measurer, const struct row *row, unsigned percent,
                struct result *result, struct error *error);
