/* The daemon's input, as a live source fills it. */
#pragma once

#include "client/ctl/support/args.h"

#include <sigpipe.h>

/* Set `name` and `connection` first, and zero the rest. */
struct inlet {
    const char *name;
    struct sigpipe_connection connection;
    struct geometry geometry;
    uint32_t depth; /* the input reads no bit of a value above this many */
    struct sigpipe_producer *producer;
    uint64_t frames;
    uint64_t lost;
};

/* Asks the daemon for the input's geometry. */
int inlet_learn(struct inlet *inlet, struct error *error);

/* Begins a session. The daemon may have gone since, so it waits as long as a reconnection would. */
int inlet_open(struct inlet *inlet, struct error *error);

/* -EAGAIN where no slot came in time, or all are held. */
int inlet_acquire(struct inlet *inlet, struct sigpipe_slot *slot, int timeout_ms,
                  struct error *error);
int inlet_commit(struct inlet *inlet, const struct sigpipe_slot *slot, struct error *error);
int inlet_skip(struct inlet *inlet, uint64_t frames, struct error *error);

/* Ends the session, if there is one: as aborted where `result` is a failure, which it returns. */
int inlet_close(struct inlet *inlet, int result, struct error *error);

/* Says how many frames came and how many were lost. */
void inlet_report(const struct inlet *inlet, const char *source);
