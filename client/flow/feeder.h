/* Fills the slots of a daemon's input: with the frames of a source, or of a live instrument. */
#pragma once

#include "common/settings/settings.h"

#include <jansson.h>
#include <sigpipe.h>
#include <stdatomic.h>

/* Give the first group, and zero the rest. */
struct feeder {
    const char *name; /* of the input */
    struct sigpipe_connection connection;
    uint64_t limit; /* of frames; 0: none */
    bool quiet;
    bool cannot_wait;   /* its instrument drops frames when it is held back */
    bool awaits_daemon; /* to begin a session, as for a reconnection: its frames may come late */

    /* From feeder_learn(). The rest needs only `geometry`, which may be given instead. */
    json_t *description;
    struct input_settings settings;
    struct geometry geometry;
    uint64_t tuning; /* of `settings`: see client/lib/tuned.h */

    struct sigpipe_producer *producer;
    struct stall_monitor *monitor;
    _Atomic uint64_t frames; /* other threads may watch it */
    uint64_t skipped;
    uint64_t tend_at_ns;
};

#define FEED_QUIET_HELP "do not say when nothing consumes, or who holds it back"

/* Asks the daemon for the input's settings. Call feeder_free() whatever this returns. */
int feeder_learn(struct feeder *feeder, struct error *error);

/* Asks again, during a session. The geometry stays, and after a failure so does the rest. */
int feeder_learn_again(struct feeder *feeder, struct error *error);

/* The input's `shift`, `bits` and `high_bits`, which may have changed since feeder_learn(). */
struct code_fit feeder_newest_codes(const struct feeder *feeder);

/* Begins a session. */
int feeder_open(struct feeder *feeder, struct error *error);

/* False once the limit is reached or a stop is requested. */
bool feeder_wants_more(const struct feeder *feeder);

/* -EAGAIN where no slot came in time, or all are held. */
int feeder_acquire(struct feeder *feeder, struct sigpipe_slot *slot, int timeout_ms,
                   struct error *error);

/* -EINVAL where the samples do not fit the input's `bits` and `shift`. The slot is then free. */
int feeder_commit(struct feeder *feeder, const struct sigpipe_slot *slot, struct error *error);
int feeder_skip(struct feeder *feeder, uint64_t frames, struct error *error);

/* Gives a failure of the producer its message. */
int feeder_check(const struct feeder *feeder, int result, struct error *error);

/*
 * libsigpipe finds a restarted daemon, and sends frames again, only inside its calls. So call this
 * every STOP_POLL_MS while no frames come, with or without a session. It never waits.
 */
int feeder_tend(struct feeder *feeder, struct error *error);

/*
 * Ends the session, if there is one. Where `result` is a failure it aborts the stream, and returns
 * that. Else it waits until consumers have all results; after a stop, until the daemon has the
 * frames.
 */
int feeder_close(struct feeder *feeder, int result, struct error *error);

/* Says how many frames came from an instrument and how many were lost, once no more will. */
void feeder_report(struct feeder *feeder, const char *instrument);

void feeder_free(struct feeder *feeder);
