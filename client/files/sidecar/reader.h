/* Reads a sidecar: its description at once, and its frames one at a time. */
#pragma once

#include "client/files/json_scan.h"
#include "client/files/read/metadata.h"
#include "client/files/sidecar/format.h"

struct sidecar_reader {
    json_t *head;             /* every member but the frames */
    struct geometry geometry; /* as described */
    struct extent extent;
    uint64_t longest_frame;
    uint64_t data_bytes;         /* what the frames take in the file */
    uint64_t padded_frame_bytes; /* what each takes, where short ones are padded; else 0 */
    bool complete;               /* its writer lived to close it */
    uint64_t synced;             /* the first so many frames were on the disk for sure */
    bool may_be_torn;            /* it states that, and was never closed */
    bool is_torn;                /* the list breaks off, after those: a power cut's work */
    uint64_t missed_at_end;
    uint64_t frames_of_other_settings;

    FILE *file;
    off_t frames_at; /* 0: there is no list */
    struct scan scan;
    uint64_t taken; /* frames; set it to 0 to rewind */
};

/*
 * Checks the whole of `file`, which is seekable and now the reader's to close. Returns 1. It is
 * closed again after a failure, or 0 where it is not a sidecar but some other file of that name.
 */
int sidecar_open(struct sidecar_reader *sidecar, FILE *file, struct error *error);

/* Accepts and leaves all zeros. */
void sidecar_close(struct sidecar_reader *sidecar);

/* Forgets the frames that do not lie wholly within so many bytes. Call it before the first. */
int sidecar_shorten(struct sidecar_reader *sidecar, uint64_t data_bytes, struct error *error);

/* Returns 1, or 0 after the last frame. */
int sidecar_next(struct sidecar_reader *sidecar, struct frame_entry *entry, struct error *error);
