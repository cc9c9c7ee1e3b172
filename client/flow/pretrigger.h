/* Keeps copies of a stream's latest frames, and gives out those that lie in a trigger's bursts. */
#pragma once

#include "client/flow/frame_times.h"
#include "client/flow/trigger.h"

/* Beside those of enum sigpipe_event. It sets `missed`, and the `sequence` of what follows. */
#define EVENT_BURST_OVER (SIGPIPE_ABORTED + 1)

struct pretrigger;

/* For the stream of `description`. It refuses to take more than `most_bytes`. */
int pretrigger_new(struct trigger *trigger, json_t *description, uint64_t most_bytes,
                   struct pretrigger **made, struct error *error);

/* Once `consumer` is attached, and before any recorder runs. */
void pretrigger_start(struct pretrigger *buffer, struct sigpipe_consumer *consumer);

/* As sigpipe_consumer_next(). `missed` counts only frames of bursts. */
int pretrigger_next(struct pretrigger *buffer, struct sigpipe_frame *frame, int timeout_ms,
                    struct error *error);

/* Of the last frame given out. */
uint32_t pretrigger_session(const struct pretrigger *buffer);
struct line_times pretrigger_times(const struct pretrigger *buffer);

/* The oldest of the frames that were given out. */
void pretrigger_release(struct pretrigger *buffer);

size_t pretrigger_waiting(const struct pretrigger *buffer);

/*
 * Takes no more frames. If it passes the trigger's stream on, it goes on doing that until no other
 * buffer needs it.
 */
int pretrigger_stop(struct pretrigger *buffer, struct error *error);

/* Frames that were given out go with it. Accepts NULL. */
void pretrigger_free(struct pretrigger *buffer);
