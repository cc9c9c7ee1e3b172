/* The benchmark's results, as a table or as JSON. */
#pragma once

#include "client/ctl/bench/rows.h"

struct result {
    char name[NAME_BYTES];
    const struct row *row;
    double measured;
    double limit;
    double target;        /* 0: none */
    double offered_per_s; /* by the paced lane, or 0 */
    struct outcome outcome;
};

/* `engine` is the outcome of trial_empty. */
void report_print_heading(const struct outcome *engine);
void report_print_result(const struct result *result);

/* Each gives a new reference, or NULL without memory. The list `results` is empty. */
json_t *report_to_json(const struct outcome *engine, const struct bench_options *options);
json_t *report_result_to_json(const struct result *result);
