/* Which of the frames that a consumer has taken are in doubt, because their engine went wrong. */
#pragma once

#include "client/files/sidecar/format.h"
#include "common/base/error.h"

#include <sigpipe.h>

/* Zero it. Frames are counted from 0, in the order in which they were noted. */
struct doubt_tracker {
    uint64_t noted;
    struct frame_span *spans; /* those in doubt: in order, and none touches the next */
    size_t span_count;
    bool has_news;      /* the caller clears it */
    uint64_t news_from; /* no frame before this one has been put in doubt since then */

    struct frame_run *runs;
    size_t run_count;
    struct sigpipe_doubt *open; /* that may cover frames to come */
    size_t open_count;
};

/* `session` is what sigpipe_consumer_position() gave after that frame. */
int doubt_tracker_add_frame(struct doubt_tracker *doubts, uint32_t session, uint64_t sequence,
                            struct error *error);

int doubt_tracker_add_doubt(struct doubt_tracker *doubts, const struct sigpipe_doubt *doubt,
                            struct error *error);

/* Takes in what the daemon has told the consumer. It never waits. */
int doubt_tracker_collect(struct doubt_tracker *doubts, struct sigpipe_consumer *consumer,
                          struct error *error);

/*
 * For a pipeline's consumer that stops: waits until each frame has been vouched for or put in
 * doubt, and collects. It fails where the daemon has gone, or does not tell in time.
 */
int doubt_tracker_settle(struct doubt_tracker *doubts, struct sigpipe_consumer *consumer,
                         struct error *error);

/* Fails with -EIO, and their count, if any frames are in doubt. */
int doubt_tracker_refuse(const struct doubt_tracker *doubts, struct error *error);

void doubt_tracker_free(struct doubt_tracker *doubts);
