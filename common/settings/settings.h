/* The settings of the daemon, an input and a pipeline, all driven by one table. */
#pragma once

#include "common/base/limits.h"
#include "common/settings/format.h"
#include "common/settings/tuning.h"

#include <jansson.h>

struct index_list {
    uint32_t *items;
    size_t count;
};

struct name_list {
    char (*items)[NAME_BYTES];
    size_t count;
};

struct daemon_settings {
    enum engine_choice engine;
    struct index_list devices; /* an engine for each entry, repeats too; empty: GPU 0 */
    uint32_t workers;          /* 0: the back end chooses */
    struct index_list cpus;    /* the dispatcher takes the first, workers the rest; empty: any */
    enum wait_mode wait;
    enum transfer_mode transfer;
    uint64_t memory_limit;     /* bytes; 0: half of the machine's or the cgroup's memory */
    double job_timeout;        /* seconds, before what is added for a job's size; default 3 */
    double self_test_interval; /* seconds, at least; default 3 */
    double stop_timeout;       /* seconds without progress before a stop gives up; default 5 */
};

struct stream_settings {
    uint32_t slots; /* 2 to LIMIT_SLOTS; 0: from a byte budget */
    uint32_t max_latest;
    struct name_list wait_for;
    double hold_timeout; /* seconds; 0: off */
    /* Users, and groups written @group, beside root and the daemon's user; empty: @sigpipe. */
    struct name_list producers; /* inputs only */
    struct name_list consumers;
};

struct input_settings {
    struct stream_settings stream;
    double sample_rate; /* 0: unknown */
    double center_frequency;
    double stall_timeout; /* seconds; 0: never a stall */
};

struct pipeline_settings {
    struct stream_settings stream;
    char input[NAME_BYTES];
};

/* Checks an input's settings against each other and the limits. `*key` names the one to blame. */
int input_geometry(const struct input_settings *input, struct geometry *geometry, const char **key,
                   struct error *error);
