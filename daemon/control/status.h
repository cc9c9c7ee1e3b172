/* The results of the control methods `status` and `health`, which docs/control.md describes. */
#pragma once

#include "daemon/dispatch/stats.h"
#include "daemon/levels/levels.h"
#include "daemon/supervise/supervisor.h"

struct stats_source {
    const struct setup *live;
    struct dispatcher *dispatcher;
    const struct supervisor *supervisor;
    struct levels *levels;
    uint64_t started_ns;
    bool stopping;
};

struct stats {
    struct stats_source of;
    struct stream_stats streams[LIMIT_STREAMS];
    struct engine_status engines[MAX_ENGINES];
    size_t engine_count;
};

/* Release it with free(). NULL without memory. */
struct stats *stats_take(const struct stats_source *source);

/* The names of those who hold a stream back, as a new array. */
json_t *stats_held_by(const struct stats *stats, uint32_t stream);

extern const char *const loss_names[LOSS_CAUSES];

/* Each returns a new reference, or NULL without memory. */
json_t *status_report(const struct stats *stats);
json_t *health_report(const struct stats *stats);
