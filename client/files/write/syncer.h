/* A thread that gets a recording's files onto the disk, so that no frame waits for that. */
#pragma once

#include "client/files/write/sink.h"

struct syncer;

/* Once `most_waiting` files wait for the disk, so does the caller that brings another. */
int syncer_start(size_t most_waiting, struct syncer **syncer, struct error *error);

/* Syncs this published sink now and every few seconds, until it is finished or closed. */
void syncer_follow(struct syncer *syncer, struct sink *sink);

/* Has sink_finish() called. The sink takes no more frames. */
void syncer_finish(struct syncer *syncer, struct sink *sink, const char *reason, uint64_t missed);

/* Takes the sink over, and closes it after what was asked before. */
void syncer_close(struct syncer *syncer, struct sink *sink);

/* Takes over a file that was allocated by itself, and may have failed to open. It is synced. */
void syncer_take_file(struct syncer *syncer, struct outfile *file);

/* The first failure so far, or 0. */
int syncer_check(struct syncer *syncer, struct error *error);

/* Waits for all that was asked, frees the syncer, and returns its first failure. Accepts NULL. */
int syncer_stop(struct syncer *syncer, struct error *error);
