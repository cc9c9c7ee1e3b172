/* The benchmark's results and the hardware, as text and as JSON. */
#pragma once

#include "client/ctl/bench/measure.h"

/* `engine` is the outcome of a trial that only starts. */
const char *engine_name(enum engine_choice engine);

void print_heading(const struct outcome *engine);

void print_result(const struct result *result);

/* The list `results` is empty. */
json_t *report_to_json(const struct outcome *engine, const struct bench_options *options);

/* A stretch too short for a single frame has no latency, so figures may be null. */
json_t *result_to_json(const struct result *result);
