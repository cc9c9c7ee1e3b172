/*
 * Keeps a pipeline's frames by their sequence numbers: the B-scans of a volume, or the last lists
 * of detections.
 */
#pragma once

#include "client/tools/view/followers.h"

struct shelf_row {
    struct sigpipe_frame frame; /* its data is `copy` */
    void *copy;
    size_t capacity;
    uint64_t stamp;     /* that of the follower when the frame came; 0: the row is empty */
    uint64_t wanted_ns; /* when a page last asked for it, or 0 */
};

/* The numbers of all its frames mean what the follower's description says. */
struct shelf {
    struct follower follower;
    uint64_t cycle; /* frames of the input, until the first row's turn comes again */
    uint64_t group; /* frames of the input for each row */
    bool keeps_all; /* else they take over `volume_bytes`, and only wanted rows are kept */
    uint32_t row_count;
    struct shelf_row *rows;
    uint32_t newest;
};

/* As followers_borrow(). */
int shelf_borrow(struct followers *followers, const char *stream, struct shelf **shelf,
                 struct error *error);

static inline void shelf_return(struct followers *followers, struct shelf *shelf)
{
    followers_return(followers, &shelf->follower, 0);
}

/* The row for this frame of the input, now wanted. */
const struct shelf_row *shelf_want(struct shelf *shelf, uint64_t sequence);
