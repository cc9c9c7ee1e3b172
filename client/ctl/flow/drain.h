/* Moves frames from a consumer into a sink, and releases each only once it is written. */
#pragma once

#include "client/ctl/write/sink.h"

enum drain_state {
    DRAIN_BUSY,
    DRAIN_IDLE, /* nothing came in time */
    DRAIN_FINISHED,
    DRAIN_ABORTED,
    DRAIN_LIMIT, /* it has written as many frames as were asked for */
};

/* Give `sink` and `limit`, and zero the rest. */
struct drain {
    struct sink *sink;
    uint64_t limit; /* of frames; 0: none */

    struct sigpipe_consumer *consumer;
    struct sigpipe_stream_info shape;
    uint64_t missed;        /* in all */
    uint64_t missed_at_end; /* after the last frame */
    uint64_t first_gap;     /* the sequence number of the first frame after a gap */
    bool resumed;           /* set at a frame from a restarted daemon; the caller may clear it */
    size_t batch_frames;
    struct sigpipe_frame frames[BATCH_FRAMES];
};

/* Attaches, and gives the shape of the stream's frames. */
int drain_attach(struct drain *drain, const char *stream,
                 const struct sigpipe_consumer_options *options, struct geometry *geometry,
                 struct error *error);

/* Waits for one frame, and writes all that are ready by then. Returns an enum drain_state. */
int drain_step(struct drain *drain, int timeout_ms, struct error *error);
