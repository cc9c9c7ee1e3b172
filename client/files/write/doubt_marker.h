/* Marks frames in doubt in the sidecars of a recording, also of files that it has closed. */
#pragma once

#include "client/files/write/syncer.h"

/* Zero it. Frames are counted from 0 through all the files of the recording. */
struct doubt_marker {
    struct closed_file *oldest;
    struct closed_file *newest;
    size_t count;
    uint64_t open_from; /* the first frame of the open file */
};

/* Remembers where a file lies, before it is closed. */
int doubt_marker_remember(struct doubt_marker *marker, struct sink *sink, struct error *error);

/*
 * States `spans` in the sidecar of each file that has frames from `from` on. `open` may be NULL. A
 * closed file that cannot be marked is told of, and is no failure.
 */
int doubt_marker_write(const struct doubt_marker *marker, struct sink *open, struct syncer *syncer,
                       const struct frame_span *spans, size_t count, uint64_t from,
                       struct error *error);

void doubt_marker_free(struct doubt_marker *marker);
