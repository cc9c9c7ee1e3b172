/* Writes a sidecar as frames come, so that it is a whole JSON document after every step. */
#pragma once

#include "client/files/sidecar/format.h"
#include "client/files/write/array.h"
#include "common/ipc/line_times.h"

#include <jansson.h>

#define ENTRY_BYTES 640 /* more than the longest entry */

/* Give the first four, with `file` created, and zero the rest. */
struct sidecar_writer {
    struct outfile file;
    bool one_frame;   /* the frames that come are parts of one, and share an entry */
    uint64_t average; /* the lines in a whole run */
    bool joins_lines; /* so where a line began is worth stating even with no rate */

    bool other_settings;         /* than its head's, for the frames that come now */
    struct sigpipe_frame merged; /* the first part of an entry that is still to be written */
    struct line_times merged_times;
    uint64_t merged_lines;
    struct line_times stated; /* whose step and rate the head has; zeros until it has any */
    uint64_t steps_at;
    uint64_t synced_at;
    uint64_t doubt_at;  /* 0: there is no room for it */
    uint64_t list_at;   /* just after the '[' of the frames */
    uint64_t used;      /* just after the last entry; blanks follow */
    uint64_t ending_at; /* where the blanks end and the document closes */
    size_t last_count;
    uint64_t last_at[BATCH_FRAMES]; /* where each entry of the last append begins */
    size_t text_bytes;              /* that wait to be written at `used` */
    char text[2 * (size_t)BATCH_FRAMES * ENTRY_BYTES];
};

/* `head` holds the members that come before the frames. `live` leaves room to state more later. */
int sidecar_begin(struct sidecar_writer *writer, json_t *head, bool live, struct error *error);

/* States how many frames are on the disk. It may be called beside any other function here. */
int sidecar_set_synced(const struct sidecar_writer *writer, uint64_t frames, struct error *error);

/* States the frames in doubt, in a sidecar that may have been closed since it gave `doubt_at`. */
int sidecar_set_doubt(const struct outfile *file, uint64_t doubt_at,
                      const struct doubt_list *doubts, struct error *error);

/* All of them, or after a failure none. */
int sidecar_append(struct sidecar_writer *writer, const struct sigpipe_frame *frames,
                   const struct line_times *times, size_t count, struct error *error);

/* Takes out the last `count` entries of the last append. */
int sidecar_remove(struct sidecar_writer *writer, size_t count, struct error *error);

/* Closes the document with "end", and needs no room on the disk. `picture` is small, or NULL. */
int sidecar_finish(struct sidecar_writer *writer, const char *reason, uint64_t missed,
                   json_t *picture, struct error *error);
