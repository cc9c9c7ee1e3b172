/* Moves frames from a source into a producer's slots. */
#pragma once

#include "client/files/read/source.h"

#include <sigpipe.h>
#include <stdatomic.h>

/* Give the first five, and zero the rest. */
struct feeder {
    struct source *source;
    struct sigpipe_producer *producer;
    double rate;    /* frames a second; 0: as fast as they are taken */
    uint64_t limit; /* of frames; 0: none */
    bool loop;

    _Atomic uint64_t frames; /* other threads may watch these two */
    _Atomic uint64_t lines;
    uint64_t skipped; /* the gaps of a recording, replayed */
    bool reached_end;

    uint64_t first_due_ns;
    uint64_t paced;
    uint64_t first_timestamp_ns;
    uint64_t last_timestamp_ns;
};

/* Asks the daemon for an input's settings. `*description` is the caller's to release. */
int feeder_learn_input(const char *runtime_dir, const char *name, struct input_settings *input,
                       json_t **description, struct error *error);

int feeder_attach(struct feeder *feeder, const char *input, const struct geometry *geometry,
                  const struct sigpipe_connection *connection, struct error *error);

/*
 * libsigpipe finds a restarted daemon, and sends frames again, only inside its calls. So this is
 * called every STOP_POLL_MS while a source is silent. It never waits.
 */
int feeder_tend(struct sigpipe_producer *producer, struct error *error);

/*
 * Frees a producer, which may be NULL. Where `result` is a failure it aborts the stream, and
 * returns that. Else it waits until consumers have all results; after a stop, until the daemon has
 * the frames.
 */
int feeder_end(struct sigpipe_producer *producer, int result, struct error *error);

/*
 * Feeds until the source ends, the limit is reached or a stop is requested, and then finishes the
 * stream. After a failure it aborts the stream. Either way the producer is gone afterwards.
 */
int feeder_run(struct feeder *feeder, struct error *error);
