/* What the dispatcher's owner is to put in its log. */
#pragma once

#include "daemon/dispatch/core/checkpoint.h"

#define MAX_EVENTS (4 * LIMIT_STREAMS)

enum event_kind {
    EVENT_DISABLED,
    EVENT_DOUBT,
    EVENT_ABORTED,
    EVENT_LAGGING,
    EVENT_LOST_IN_RESTART,
};

struct event {
    enum event_kind kind;
    char stream[NAME_BYTES];
    struct identity client;
    uint64_t first;
    uint64_t frames;
    uint64_t timestamp_ns;
};

struct events {
    struct event items[MAX_EVENTS + 1]; /* the last takes those that there is no room for */
    uint32_t count;
};
