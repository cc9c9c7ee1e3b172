/* A copy of a stream's newest frame, with the description that belongs to it. */
#pragma once

#include "client/flow/frame_times.h"
#include "client/flow/values.h"

#include <sigpipe.h>

/* Give the first three, and zero the rest. */
struct latest_frame {
    const char *runtime_dir;
    const char *name; /* of the consumer */
    char stream[NAME_BYTES];

    uint64_t taken; /* frames so far. The next three hold from the first on */
    struct sigpipe_frame frame;
    json_t *description;
    struct values values;
    struct line_times times; /* of the last that was taken, and not adopted */

    struct sigpipe_consumer *consumer;
    struct sigpipe_stream_info shape;
    void *copy;
    size_t capacity;
    bool is_described; /* by the daemon that it is attached to */
};

/*
 * Attaches as a latest consumer if need be, and waits for a frame. After -ETIMEDOUT or any other
 * failure the last frame stays, and the call may be made again.
 */
int latest_frame_take(struct latest_frame *latest, int timeout_ms, struct error *error);

/* Copies a frame that came another way, with its description, in place of the newest. */
int latest_frame_adopt(struct latest_frame *latest, const struct sigpipe_frame *frame,
                       const json_t *description, struct error *error);

/* Gives up its place among the stream's consumers, and keeps the frame. */
void latest_frame_detach(struct latest_frame *latest);

/* Leaves all zeros. */
void latest_frame_free(struct latest_frame *latest);
