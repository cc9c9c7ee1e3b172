/* A copy of the daemon's counts at one moment, for status and health to read at leisure. */
#pragma once

#include "daemon/supervise/supervisor.h"

struct stats_source {
    const struct setup *live;
    struct dispatcher *dispatcher;
    const struct supervisor *supervisor;
    uint64_t started_ns;
    bool stopping;
};

struct seat_stats {
    struct identity identity; /* only the name, where it is not attached */
    bool attached;
    bool latest;
    bool holds_back;
    bool given_up; /* a wait_for name, for hold_timeout */
    uint32_t held;
    uint64_t received;
    uint64_t missed;
};

struct stream_stats {
    uint32_t slots_busy;
    uint32_t slots_quarantined;
    uint64_t frames;
    uint64_t produced;
    uint64_t delivered;
    uint64_t in_flight;
    uint64_t lost[LOSS_CAUSES];
    uint64_t dropped_clients;
    uint64_t dropped_frames;
    struct meter_reading reading;
    struct histogram histogram;

    /* In seconds before the copy; negative where it does not apply. */
    double held_s;
    double since_loss_s;
    double silent_s; /* of a producer that has slots to fill */

    bool has_producer;
    bool producer_is_away; /* since a restart */
    struct identity producer;
    uint64_t aborted;
    bool is_abandoned;
    struct identity last_aborted;
    struct seat_stats seats[LIMIT_CONSUMERS];
    uint32_t seat_count;

    /* A pipeline's. */
    bool holds_input;
    bool disabled;
    struct doubt doubt;
    bool doubt_is_new;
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
