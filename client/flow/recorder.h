/* One stream of `record`, from its first file to its last. */
#pragma once

#include "client/files/write/doubt_marker.h"
#include "client/flow/writer.h"
#include "common/base/limits.h"

#include <pthread.h>
#include <stdatomic.h>

/* What the flags ask of every stream. */
struct recording_plan {
    struct sink_options sink;
    struct sigpipe_consumer_options consumer;
    struct split split;
    uint64_t frames;
    struct start start;
    struct trigger *trigger; /* or NULL */
    bool follow;
    bool latest;
    bool quiet;
};

/* Give the first four, and zero the rest. */
struct recorder {
    const struct recording_plan *plan;
    const char *stream;
    const struct recorder *all; /* of the recording */
    size_t count;

    char input[NAME_BYTES]; /* that the stream is, or comes from */
    const char *path;       /* of the file being written */
    struct series series;
    struct sink_content content;
    struct writer writer;
    bool is_begun; /* its first file was made before it attached */
    struct syncer *syncer;
    struct doubt_marker marker;
    size_t told_spans; /* of frames in doubt */
    uint64_t aborted;  /* producers that did not finish */
    atomic_bool ended;
    pthread_t thread;
    bool running;
    int result;
    struct error error;
};

/* Works out its first file, and touches none. */
int recorder_plan(struct recorder *recorder, const char *path, struct error *error);

/* Learns the stream. A file that is slow to begin, or replaces another, is made before frames wait.
 */
int recorder_prepare(struct recorder *recorder, struct error *error);

/* Attaches, and has the first file made, under no name. With a trigger, each burst makes its own.
 */
int recorder_attach(struct recorder *recorder, struct error *error);

/* Has the recorders that come from one input start at the same frame of it. */
void recorders_align(struct recorder *recorders, size_t count);

/* The body of its thread, which leaves `result` and `error`. */
void *recorder_run(void *recorder);

/*
 * What a stream keeps for wait_for can hold its whole input back. This is for a recorder that has
 * detached. It returns when no other needs more of that input, and passes over frames only where
 * one could otherwise never end.
 */
void prevent_starvation(const struct recorder *recorder);

void recorder_close(struct recorder *recorder);
