/* A copy of the daemon's counts at one moment, for status and health to read at leisure. */
#pragma once

#include "daemon/dispatch/stats.h"
#include "daemon/supervise/supervisor.h"

struct stats_source {
    const struct setup *live;
    struct dispatcher *dispatcher;
    const struct supervisor *supervisor;
    uint64_t started_ns;
    bool stopping;
};

struct stats {
    const struct setup *live;
    double uptime_s;
    bool stopping;
    struct stream_stats streams[LIMIT_STREAMS];
    struct engine_status engines[MAX_ENGINES];
    uint64_t self_tests[MAX_ENGINES]; /* of those */
    size_t engine_count;
};

/* Release it with free(). NULL without memory. */
struct stats *stats_take(const struct stats_source *source);

/* The names of those who hold a stream back, as a new array. */
json_t *stats_held_by(const struct stats *stats, uint32_t stream);

const char *loss_name(enum loss cause);
