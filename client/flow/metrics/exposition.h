/* Prometheus's text format. Every name gets the prefix sigpipe_. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Names and values in turn. A value may be any text. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_LABELS ((const char *const[]){NULL})

/* Comes once, before all the series of a metric. */
void metric_head(FILE *file, const char *name, const char *type, const char *help);

void metric_count(FILE *file, const char *name, const char *const *labels, uint64_t count);
void metric_real(FILE *file, const char *name, const char *const *labels, double value);
