/* Reads a sidecar: its description at once, and its frames one at a time. */
#pragma once

#include "client/files/read/source.h"

struct sidecar_summary {
    json_t *head;             /* every member but the frames */
    struct geometry geometry; /* as described */
    struct extent extent;
    uint64_t longest_frame;
    uint64_t data_bytes;         /* what the frames take in the file */
    uint64_t padded_frame_bytes; /* what each takes, where short ones are padded; else 0 */
    bool complete;               /* its writer lived to close it */
    uint64_t synced;             /* the first so many frames were on the disk for sure */
    bool is_torn;                /* the list breaks off, after those: a power cut's work */
    uint64_t missed_at_end;
    uint64_t frames_of_other_settings;
};

struct sidecar_reader;

/*
 * Checks the whole of `file`, which is seekable and now the list's to close. Returns 1, or 0 where
 * it is not a sidecar but some other file of that name.
 */
int sidecar_reader_open(FILE *file, struct sidecar_reader **list, struct error *error);

/* Accepts NULL. */
void sidecar_reader_close(struct sidecar_reader *list);

const struct sidecar_summary *sidecar_reader_summary(const struct sidecar_reader *list);

/* Forgets the frames that do not lie wholly within so many bytes. Call it before the first. */
int sidecar_reader_shorten(struct sidecar_reader *list, uint64_t data_bytes, struct error *error);

/* Returns 1, or 0 after the last frame. */
int sidecar_reader_next(struct sidecar_reader *list, struct frame_entry *entry,
                        struct error *error);
bool sidecar_reader_is_drained(const struct sidecar_reader *list);
void sidecar_reader_rewind(struct sidecar_reader *list);
