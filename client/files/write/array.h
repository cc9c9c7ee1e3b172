/* Writes frames one after the other, behind a header that is told of each step. */
#pragma once

#include "client/files/write/outfile.h"
#include "client/files/write/recode.h"
#include "common/format/npy.h"

#include <sigpipe.h>

#define BATCH_FRAMES 1024 /* the most in one call: what one writev() takes */

enum array_form {
    ARRAY_LINES,     /* (lines, ...) */
    ARRAY_FRAMES,    /* (frames, lines, ...), short frames padded */
    ARRAY_ONE_FRAME, /* (1, lines, ...) */
};

struct array_size {
    uint64_t frames;
    uint64_t lines;
    uint64_t bytes;
};

/* Called once frames are in the file, and before any are taken out. */
typedef int array_counter(void *context, struct array_size size, struct error *error);

/* Give the first four, and zero the rest. */
struct array {
    const struct outfile *file;
    struct geometry geometry; /* as stored */
    enum array_form form;
    bool by_channel; /* a frame holds all the lines of one channel, and then of the next */

    uint64_t offset; /* of the first frame */
    uint64_t volume; /* the frames in each, once they are known to fill whole ones; else 0 */
    array_counter *counter;
    void *context;
    struct recoding recoding;
    unsigned char *recoded; /* NULL: frames are stored as they come */
    size_t recoded_bytes;
    struct trimmer *trimmer;
    struct array_size size;
};

/* Whether NumPy has no type for the samples, or lines are padded. The array's items are then u8. */
bool array_holds_bytes(const struct geometry *geometry);

/*
 * Sets the item type, and the axes of one line. There are none where lines do not begin on a byte:
 * the array is then the frames' bytes.
 */
void array_shape_of_line(const struct geometry *geometry, struct npy_header *header);

/* The same for the whole array, which takes `bytes`. */
void array_shape(const struct geometry *geometry, enum array_form form, uint64_t bytes,
                 struct npy_header *header);

/* Splits the axis of frames in two, unless `volume` is 0. */
void array_split_volumes(struct npy_header *header, uint64_t volume);

/* Leaves `offset` bytes for a header, and has `counter` count no frames. */
int array_begin(struct array *array, uint64_t offset, array_counter *counter, void *context,
                struct error *error);

/* Has frames stored as `recoding` says, which sets the geometry. */
int array_recode(struct array *array, struct recoding recoding, struct error *error);

/* For a file with no header to count its frames: it then has whole ones even after a kill. */
int array_start_trimmer(struct array *array, struct error *error);

void array_close(struct array *array);

/* After a failure part of the frames may be in the file, until array_remove() of none. */
int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);

/* Under ARRAY_FRAMES, fills the room of so many frames with padding. Only its bytes are counted. */
int array_append_blank(struct array *array, uint64_t frames, struct error *error);

/* Takes these frames, the last ones appended, back out of a file. */
int array_remove(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error);

/* For a caller that writes the bytes itself: counts them, or cuts the file back to them. */
int array_grow(struct array *array, struct array_size size, struct error *error);
int array_shrink(struct array *array, struct array_size size, struct error *error);
