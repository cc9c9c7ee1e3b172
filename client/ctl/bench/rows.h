/* The benchmark's rows: for each, the trial, the figure taken from it, its limit and its target. */
#pragma once

#include "client/ctl/bench/trial.h"

enum row_flag {
    ROW_CPU_DEFAULT = 1 << 0, /* runs on that engine when no row is named */
    ROW_GPU_DEFAULT = 1 << 1,
    ROW_GPU_ONLY = 1 << 2,
    ROW_SWEEP = 1 << 3,   /* once for each of several loads, which sets the first lane's pace */
    ROW_STREAM = 1 << 4,  /* of one of the recipes that stand for their kinds */
    ROW_KERNELS = 1 << 5, /* likewise */
};

struct row {
    const char *name;
    const char *about;
    const struct trial *trial; /* rows that share one share its run */
    enum figure figure;
    unsigned flags;

    /* The limit is one of these. On the CPU engine every bare test is "transforms". */
    const char *bare_test;
    const struct trial *against; /* the same figure of another trial */
    double fixed;

    const char *kernels_test; /* the bare test that gives FIGURE_RESIDENT */

    /* The ratio to reach, from below for a rate and else from above. 0: there is none. */
    double gpu_target;
    double cpu_target;
};

extern const struct row rows[];
extern const size_t row_count;

/* A name for all the rows that have one of some flags. */
struct row_group {
    const char *name;
    const char *about;
    unsigned flags;
};

extern const struct row_group row_groups[];
extern const size_t row_group_count;

#define CONFIGURED_ROWS 2

/* Those of WORKLOAD_CONFIGURED, whose recipe this is. */
void rows_of_configured(const struct recipe *recipe, struct row made[CONFIGURED_ROWS]);

static inline bool figure_is_rate(enum figure figure)
{
    return figure == FIGURE_RATE || figure == FIGURE_PACED_RATE;
}
