/*
 * Keeps a pipeline's frames by their sequence numbers: the B-scans of a volume, or the last lists
 * of detections. A thread takes each frame as it comes, as a consumer that holds nobody back.
 */
#pragma once

#include "client/flow/values.h"

#include <pthread.h>
#include <sigpipe.h>

struct shelf_row {
    struct sigpipe_frame frame; /* its data is `copy` */
    void *copy;
    size_t capacity;
    uint64_t stamp;     /* that of the shelf when the frame came; 0: the row is empty */
    uint64_t wanted_ns; /* when a page last asked for it, or 0 */
};

struct shelf {
    const char *runtime_dir;
    char stream[NAME_BYTES];
    uint64_t most_bytes;
    pthread_t thread;

    pthread_mutex_t lock; /* over all that follows */
    pthread_cond_t changed;
    bool closing;
    int result; /* 0, or a failure that `why` tells of. -EAGAIN asks the thread to attach */
    struct error why;

    json_t *description; /* of the newest frame. The others' numbers mean the same */
    struct values values;
    struct sigpipe_stream_info shape;
    uint64_t cycle; /* frames of the input, until the first row's turn comes again */
    uint64_t group; /* frames of the input for each row */
    bool keeps_all; /* else they take over `most_bytes`, and only wanted rows are kept */
    uint32_t row_count;
    struct shelf_row *rows;
    uint32_t newest;
    uint64_t stamp; /* rises with each frame, and differs from any other shelf's */
};

int shelf_open(const char *runtime_dir, const char *stream, uint64_t most_bytes,
               struct shelf **shelf, struct error *error);
void shelf_close(struct shelf *shelf);

/* With the lock held. It waits for a change, and returns false at the deadline. */
bool shelf_await(struct shelf *shelf, uint64_t deadline_ns);

/* With the lock held, and a `result` of 0: the row for this frame of the input, now wanted. */
const struct shelf_row *shelf_want(struct shelf *shelf, uint64_t sequence);
