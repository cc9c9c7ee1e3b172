/* Writes frames as raw bytes or as a .npy file, which is valid after every step. */
#pragma once

#include "client/files/write/outfile.h"
#include "client/files/write/trimmer.h"
#include "common/format/format.h"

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

/* Give the first four, and zero the rest. */
struct array {
    const struct outfile *file;
    struct geometry geometry;
    enum array_form form;
    struct trimmer *trimmer; /* may be NULL */
    struct array_size size;
};

int array_begin(struct array *array, struct error *error);

/* After a failure part of the frames may be in the file, until array_remove() of none. */
int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);

/* Takes these frames, the last ones appended, back out of a file. */
int array_remove(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);
