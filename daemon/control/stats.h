/* A copy of the dispatcher's counts at one moment, for status and health to read at leisure. */
#pragma once

#include "daemon/daemon.h"

struct seat_snapshot {
    struct identity identity; /* only the name, where it is not attached */
    bool attached;
    bool latest;
    bool holds_back;
    bool given_up; /* a wait_for name, for hold_timeout */
    uint32_t held;
    uint64_t received;
    uint64_t missed;
};

struct stream_snapshot {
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

    /* In seconds before the snapshot; negative where it does not apply. */
    double held_s;
    double since_loss_s;
    double silent_s; /* of a producer that has slots to fill */

    bool has_producer;
    bool producer_is_away; /* since a restart */
    struct identity producer;
    uint64_t aborted;
    bool is_abandoned;
    struct identity last_aborted;
    struct seat_snapshot seats[LIMIT_CONSUMERS];
    uint32_t seat_count;

    /* A pipeline's. */
    bool holds_input;
    bool disabled;
    struct doubt doubt;
    bool doubt_is_new;
};

struct snapshot {
    struct stream_snapshot streams[LIMIT_STREAMS];
    struct {
        uint32_t id;
        uint64_t self_tests;
    } engines[MAX_ENGINES];
};

/* Release it with free(). NULL without memory. */
struct snapshot *snapshot_take(const struct daemon *daemon);

/* The names of those who hold a stream back, as a new array. */
json_t *snapshot_held_by(const struct snapshot *snapshot, const struct config *config,
                         uint32_t stream);

const char *loss_name(enum loss cause);
