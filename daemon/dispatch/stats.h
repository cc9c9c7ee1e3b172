/* A copy of each stream's counts at one moment, for the owner to read at leisure. */
#pragma once

#include "daemon/dispatch/core/checkpoint.h"
#include "daemon/dispatch/core/job.h"
#include "daemon/dispatch/core/meter.h"

struct dispatch;

struct subscriber_stats {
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
    struct subscriber_stats subscribers[LIMIT_CONSUMERS];
    uint32_t subscriber_count;

    /* A pipeline's. */
    bool holds_input;
    bool disabled;
    struct doubt doubt;
    bool doubt_is_new;
};

/* Fills in a zeroed entry for each stream. */
void dispatch_read_stats(const struct dispatch *dispatch, struct stream_stats *streams);

/* Those of its round that an engine has passed, or 0 where it is not serving. */
uint64_t dispatch_self_tests(const struct dispatch *dispatch, uint32_t engine_id);
