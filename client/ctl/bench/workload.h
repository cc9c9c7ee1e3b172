/* The kinds of work that the benchmark gives a daemon: each an input and its pipeline. */
#pragma once

#include "common/recipe/recipe.h"
#include "common/settings/settings.h"

#define WORKLOAD_SAMPLES 2048

enum workload_kind {
    WORKLOAD_REFERENCE,
    WORKLOAD_OCT,
    WORKLOAD_PACKED,
    WORKLOAD_SMALL,
    WORKLOAD_LONGEST, /* one line of the longest transform that there is */
    WORKLOAD_KINDS,
};

struct workload {
    struct input_settings input;
    struct pipeline_settings pipeline; /* names no input */
    struct recipe *recipe;
};

/* `slots` is for both streams; 0 leaves the default. Free it even after a failure. */
int workload_make(enum workload_kind kind, uint64_t slots, struct workload *workload,
                  struct error *error);

/* Accepts a workload that is all zeros. */
void workload_free(struct workload *workload);

/* The seconds that a frame takes in the engine program's bare test `name`; see backend_measure().
 */
int workload_measure(const struct workload *workload, enum engine_choice engine, uint32_t device,
                     const char *name, double *seconds, struct error *error);
