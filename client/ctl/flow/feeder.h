/* Moves frames from a source into a producer's slots. */
#pragma once

#include "client/ctl/read/source.h"

#include <sigpipe.h>
#include <stdatomic.h>

/* Give the first five, and zero the rest. */
struct feeder {
    struct source *source;
    struct sigpipe_producer *producer;
    double rate;    /* frames a second; 0: as fast as they are taken */
    uint64_t limit; /* of frames; 0: none */
    bool loop;

    uint64_t frames;
    _Atomic uint64_t lines; /* another thread may watch it */
    uint64_t skipped;       /* the gaps of a recording, replayed */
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
 * Feeds until the source ends, the limit is reached or a stop is requested, and then finishes the
 * stream. After a failure it aborts the stream. Either way the producer is gone afterwards.
 */
int feeder_run(struct feeder *feeder, struct error *error);
