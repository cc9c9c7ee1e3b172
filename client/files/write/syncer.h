/* A thread that gets a recording's files onto the disk, so that no frame waits for that. */
#pragma once

#include "client/files/write/sink.h"

struct task {
    enum {
        TASK_FOLLOW, /* syncs a published sink now and every few seconds, until one of the next two
                      */
        TASK_FINISH, /* sink_finish(): the sink takes no more frames */
        TASK_CLOSE,  /* takes the sink over, and closes it */
        TASK_FILE,   /* syncs, closes and frees `file`, which may have failed to open */
        TASK_SYNC,   /* these two are the syncer's own */
        TASK_STOP,
    } kind;
    struct sink *sink;
    const char *reason;
    uint64_t missed;
    struct outfile *file;
};

struct syncer;

/* Once `most_waiting` files wait for the disk, so does the caller that brings another. */
int syncer_start(size_t most_waiting, struct syncer **syncer, struct error *error);

/* Tasks are done in the order in which they were asked for. */
void syncer_ask(struct syncer *syncer, struct task task);

/* The first failure so far, or 0. */
int syncer_check(struct syncer *syncer, struct error *error);

/* Waits for all that was asked, frees the syncer, and returns its first failure. Accepts NULL. */
int syncer_stop(struct syncer *syncer, struct error *error);
