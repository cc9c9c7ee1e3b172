/* The kinds of work that the benchmark gives a daemon: each an input and its pipeline. */
#pragma once

#include "common/recipe/recipe.h"
#include "common/settings/settings.h"

#define WORK_SAMPLES 2048

enum work_kind {
    WORK_REFERENCE,
    WORK_OCT,
    WORK_PACKED,
    WORK_SMALL,
    WORK_LONGEST, /* one line of the longest transform that there is */
    WORK_KINDS,
};

struct work {
    struct input_settings input;
    struct pipeline_settings pipeline; /* names no input */
    struct recipe *recipe;
};

/* `slots` is for both streams; 0 leaves the default. Free the work even after a failure. */
int work_make(enum work_kind kind, uint64_t slots, struct work *work, struct error *error);

/* Accepts a work that is all zeros. */
void work_free(struct work *work);
