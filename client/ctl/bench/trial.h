/* One trial: a private daemon under one load, from its start to its stop. */
#pragma once

#include "client/ctl/bench/workload.h"

#define TRIAL_MOST_LANES 8

/* What the user chose, for all trials. */
struct bench_options {
    struct daemon_settings daemon;
    struct workload configured; /* with --config */
    double seconds;
    uint64_t slots;   /* 0: the default */
    uint64_t spin_us; /* of clients */
};

static inline uint32_t first_device(const struct bench_options *options)
{
    return options->daemon.devices.count ? options->daemon.devices.items[0] : 0;
}

/* A lane is a producer, an input, a pipeline and its consumers. */
struct lane {
    enum workload_kind workload;
    uint32_t consumers; /* 0: no clients at all */
    double pace;        /* see struct client_task */
};

/* At most one lane is not FLAT_OUT, and it gives the latencies. */
struct trial {
    struct lane lanes[TRIAL_MOST_LANES];
    uint32_t lane_count;
    const char *wait;     /* NULL: as the user chose */
    bool on_cpu;          /* whatever engine the user chose */
    bool two_engines;     /* both on the first device */
    bool consumers_spin;  /* and never sleep */
    bool only_starts;     /* which shows the engine, and whether the daemon takes the lanes */
    bool kills_engine;    /* as the counting begins */
    double jitter;        /* of the paced lane; see struct client_task */
    double seconds_times; /* its length, in the user's seconds; 0: once */
};

enum figure {
    FIGURE_RATE,       /* frames a second, in all lanes together */
    FIGURE_PACED_RATE, /* in the lane that is not FLAT_OUT */
    FIGURE_P50,        /* microseconds */
    FIGURE_P99,
    FIGURE_WORST,      /* milliseconds */
    FIGURE_CORES,      /* that daemon and engines used */
    FIGURE_OWN_MEMORY, /* the daemon's, in MB */
    FIGURE_RESIDENT,   /* microseconds in a bare test of the first lane's kernels, with no daemon */
    FIGURES,
};

struct outcome {
    uint64_t frames; /* checked by the first consumer of each lane, warm-up included */
    double figures[FIGURES];
    enum engine_choice engine;
    char device[96];
    uint32_t workers;
};

/* What the trial's lane `lane` works on. Free it even after a failure. */
int trial_workload(const struct trial *trial, uint32_t lane, const struct bench_options *options,
                   struct workload *workload, struct error *error);

int trial_run(const struct trial *trial, const struct bench_options *options,
              struct outcome *outcome, struct error *error);
