/* Writes frames as raw bytes or as a .npy file, which is valid after every step. */
#pragma once

#include "client/files/write/outfile.h"
#include "common/format/npy.h"

#include <sigpipe.h>

#define BATCH_FRAMES 1024 /* the most in one call: what one writev() takes */

enum array_form {
    ARRAY_RAW,
    ARRAY_LINES,     /* (lines, ...) */
    ARRAY_FRAMES,    /* (frames, lines, ...), short frames padded */
    ARRAY_ONE_FRAME, /* (1, lines, ...) */
};

struct array_size {
    uint64_t frames;
    uint64_t lines;
    uint64_t bytes;
};

/* Give the first three, and zero the rest. */
struct array {
    const struct outfile *file;
    struct geometry geometry;
    enum array_form form;
    struct trimmer *trimmer; /* of a live raw file */
    struct array_size size;
};

/*
 * Sets the item type, and the axes of one line. There are none where lines do not begin on a byte:
 * the array is then the frames' bytes.
 */
void array_shape_of_line(const struct geometry *geometry, struct npy_header *header);

/* A `live` file has whole frames even after a kill. Call array_close() whatever this returns. */
int array_begin(struct array *array, bool live, struct error *error);
void array_close(struct array *array);

/* After a failure part of the frames may be in the file, until array_remove() of none. */
int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);

/* Takes these frames, the last ones appended, back out of a file. */
int array_remove(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);
