/* Reads a sidecar: its description at once, and its frames one at a time. */
#pragma once

#include "client/files/read/source.h"

struct frame_summary {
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

struct frame_list;

/*
 * Checks the whole of `file`, which is seekable and now the list's to close. Returns 1, or 0 where
 * it is not a sidecar but some other file of that name.
 */
int frame_list_open(FILE *file, struct frame_list **list, struct error *error);

/* Accepts NULL. */
void frame_list_close(struct frame_list *list);

const struct frame_summary *frame_list_summary(const struct frame_list *list);

/* Forgets the frames that do not lie wholly within so many bytes. Call it before the first. */
int frame_list_shorten(struct frame_list *list, uint64_t data_bytes, struct error *error);

/* Returns 1, or 0 after the last frame. */
int frame_list_next(struct frame_list *list, struct frame_note *note, struct error *error);
bool frame_list_is_drained(const struct frame_list *list);
void frame_list_rewind(struct frame_list *list);
