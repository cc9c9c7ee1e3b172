/* The kinds of work that the benchmark gives a daemon: each an input and its pipeline. */
#pragma once

#include "client/ctl/bench/pattern.h"
#include "common/settings/settings.h"

enum workload_kind {
    WORKLOAD_REFERENCE,
    WORKLOAD_OCT,
    WORKLOAD_PACKED,
    WORKLOAD_SMALL,
    WORKLOAD_LONGEST, /* one line of the longest transform that there is */
    WORKLOAD_OCT_LIVE,
    WORKLOAD_OCT_1664,
    WORKLOAD_PLAIN_1536,
    WORKLOAD_SDR,
    WORKLOAD_WELCH,
    WORKLOAD_RADAR_128,
    WORKLOAD_ARRAY_64CH,
    WORKLOAD_LONG_16K,
    WORKLOAD_LONG_64K,
    WORKLOAD_LONG_1M,
    WORKLOAD_CFAR_128,
    WORKLOAD_CFAR_1024,
    WORKLOAD_EN_FACE,
    WORKLOAD_DECORRELATION,
    WORKLOAD_STOKES,
    WORKLOAD_STOKES_SMALL,
    WORKLOAD_COHERENCE,
    WORKLOAD_COHERENCE_SMALL,
    WORKLOAD_THIRDS,
    WORKLOAD_THIRDS_SMALL,
    WORKLOAD_CONFIGURED, /* the user's, which workload_make() does not know */
};

struct workload {
    struct input_settings input;
    struct pipeline_settings pipeline; /* names no input */
    char input_name[NAME_BYTES];       /* these two are empty unless they are the user's */
    char pipeline_name[NAME_BYTES];
    struct recipe *recipe;
    struct pattern *(*make_pattern)(const struct recipe *recipe);
};

/* With every key at its default, and no recipe. */
void workload_init(struct workload *workload);

/* `slots` is for both streams; 0 leaves them as they are. Free it even after a failure. */
int workload_make(enum workload_kind kind, uint64_t slots, struct workload *workload,
                  struct error *error);
int workload_copy(const struct workload *from, uint64_t slots, struct workload *workload,
                  struct error *error);

/* Accepts a workload that is all zeros. */
void workload_free(struct workload *workload);

/*
 * The seconds that a frame takes in each of an engine's bare tests, all in one run of its program;
 * see backend_measure(). There are one or two names, and then NULL.
 */
int workload_measure(const struct workload *workload, enum engine_choice engine, uint32_t device,
                     const char *const *names, double *seconds, struct error *error);
