/* Writes a sidecar as frames come, so that it is a whole JSON document after every step. */
#pragma once

#include "client/files/sidecar.h"
#include "client/files/write/array.h"

#include <jansson.h>

#define NOTE_BYTES 320 /* more than the longest entry */

/* Give the first three, and zero the rest. */
struct notes {
    const struct outfile *file;
    bool live;           /* it has room for "synced" */
    bool may_be_doubted; /* and for "doubt" */

    uint64_t synced_at;
    uint64_t doubt_at;  /* 0: there is no room for it */
    uint64_t list_at;   /* just after the '[' of the frames */
    uint64_t used;      /* just after the last entry; blanks follow */
    uint64_t ending_at; /* where the blanks end and the document closes */
    size_t last_count;
    uint64_t last_at[BATCH_FRAMES]; /* where each entry of the last append begins */
    char text[2 * (size_t)BATCH_FRAMES * NOTE_BYTES];
};

/* `head` holds the members that come before the frames. */
int notes_begin(struct notes *notes, json_t *head, struct error *error);

/* States how many frames are on the disk. It may be called beside any other function here. */
int notes_set_synced(const struct notes *notes, uint64_t frames, struct error *error);

/* States the frames in doubt, in a sidecar that may have been closed since it gave `doubt_at`. */
int notes_set_doubt(const struct outfile *file, uint64_t doubt_at, const struct doubt_note *note,
                    struct error *error);

/* All of them, or after a failure none. */
int notes_append(struct notes *notes, const struct frame_note *frames, size_t count,
                 struct error *error);

/* Takes out the last `count` entries of the last append. */
int notes_remove(struct notes *notes, size_t count, struct error *error);

/* Closes the document with the member "end", which is small. It needs no room on the disk. */
int notes_finish(struct notes *notes, const json_t *end, struct error *error);
