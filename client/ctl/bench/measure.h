/* Takes a row's figure and its limit. Within one run, no trial or bare test is made twice. */
#pragma once

#include "client/ctl/bench/report.h"

#define MOST_KEPT 32 /* more than there are of either */

/* Zero all but `options`. */
struct measurer {
    const struct bench_options *options;
    struct {
        const struct trial *trial;
        struct outcome outcome;
    } trials[MOST_KEPT];
    struct {
        const char *test;
        enum work_kind work;
        double seconds;
    } bare_tests[MOST_KEPT];
};

int measure_trial(struct measurer *measurer, const struct trial *trial, struct outcome *outcome,
                  struct error *error);

/* `percent` is a ROW_SWEEP's load, as a share of the limit on its rate; else 0. */
int measure_row(struct measurer *measurer, const struct row *row, unsigned percent,
                struct result *result, struct error *error);
