/* One stream of `record`, from its first file to its last. */
#pragma once

#include "client/files/write/marks.h"
#include "client/flow/drain.h"
#include "client/flow/watch.h"
#include "common/base/limits.h"

#include <pthread.h>
#include <stdatomic.h>

/* What the flags ask of every stream. */
struct recording_plan {
    struct sink_options sink;
    struct sigpipe_consumer_options consumer;
    struct split split;
    uint64_t frames;
    bool has_start_tag;
    uint64_t start_tag;
    bool follow;
    bool latest;
    bool quiet;
};

/* Give the first four, and zero the rest. */
struct track {
    const struct recording_plan *plan;
    const char *stream;
    const struct track *all; /* of the recording */
    size_t count;

    char input[NAME_BYTES]; /* that the stream is, or comes from */
    const char *path;       /* of the file being written */
    struct series series;
    struct sink_content content;
    struct drain drain;
    bool is_begun; /* its first file was made before it attached */
    struct syncer *syncer;
    struct marks marks;
    size_t told_spans; /* of frames in doubt */
    uint64_t aborted;  /* producers that did not finish */
    atomic_bool ended;
    pthread_t thread;
    bool running;
    int result;
    struct error error;
};

/* Works out its first file, and touches none. */
int track_plan(struct track *track, const char *path, struct error *error);

/* Learns the stream. A file that replaces another is made and synced now, while no frame waits. */
int track_prepare(struct track *track, struct error *error);

/* Attaches, and has the first file made, under no name. */
int track_attach(struct track *track, struct error *error);

/* Has the tracks that come from one input start at the same frame of it. */
void tracks_align(struct track *tracks, size_t count);

/* The body of its thread, which leaves `result` and `error`. */
void *track_record(void *track);

void track_close(struct track *track);
