/* Gathers the frames of an en-face picture, whose rows they are. */
#pragma once

#include "common/format/format.h"

#include <sigpipe.h>

/* Give the first two, and zero the rest. Release `values` with free(). */
struct en_face {
    struct geometry geometry;
    uint64_t group; /* the input's frames in a row */

    char *values;
    uint64_t rows;
    uint64_t room;
    uint32_t columns; /* the lines of the longest frame */
};

/* Frames that were missed before it, and lines that it lacks, are NaN or 0. */
int en_face_add(struct en_face *picture, const struct sigpipe_frame *frame, struct error *error);

/* Its columns as lines: each band of each channel is a channel, and each frame a sample. */
struct geometry en_face_geometry(const struct en_face *picture);

void en_face_column(const struct en_face *picture, uint32_t column, void *line);
