/* The daemon's input, as a live source fills it. */
#pragma once

#include "client/cli/args.h"
#include "client/flow/stall_monitor.h"

#include <sigpipe.h>

/* Set the first four, and zero the rest. */
struct live_input {
    const char *name;
    struct sigpipe_connection connection;
    bool quiet;
    bool cannot_wait; /* its source drops frames when it is held back */

    struct geometry geometry;
    uint32_t depth; /* the input reads no bit of a value above this many */
    struct sigpipe_producer *producer;
    struct stall_monitor *monitor; /* from the first session until the report */
    _Atomic uint64_t frames;
    uint64_t lost;
    uint64_t tend_at_ns;
};

/* Asks the daemon for the input's geometry. */
int live_input_learn(struct live_input *input, struct error *error);

/* Begins a session. The daemon may have gone since, so it waits as long as a reconnection would. */
int live_input_open(struct live_input *input, struct error *error);

/* -EAGAIN where no slot came in time, or all are held. */
int live_input_acquire(struct live_input *input, struct sigpipe_slot *slot, int timeout_ms,
                       struct error *error);
int live_input_commit(struct live_input *input, const struct sigpipe_slot *slot,
                      struct error *error);
int live_input_skip(struct live_input *input, uint64_t frames, struct error *error);

/* Call it at least every STOP_POLL_MS, with or without a session: see feeder_tend(). */
int live_input_tend(struct live_input *input, struct error *error);

/* Ends the session, if there is one: as aborted where `result` is a failure, which it returns. */
int live_input_close(struct live_input *input, int result, struct error *error);

/* Says how many frames came and how many were lost, once no more will. */
void live_input_report(struct live_input *input, const char *source);
