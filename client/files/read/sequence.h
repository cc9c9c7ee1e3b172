/* The files of a source, opened one after the other. Arrays in one .npy file count as several. */
#pragma once

#include "client/files/types/file_type.h"

struct sequence {
    struct reader joined; /* the samples of all, as one run of bytes */
    const char *const *paths;
    size_t count;
    size_t index;
    struct source_request request;
    struct input_settings input; /* as it was at first, for `request` */
    struct lister lister;
    struct opened_file opened;
    struct metadata metadata; /* of all; `missed_at_end` is that of the open file */
    struct idle_callback on_idle;
    bool has_moved;

    /* For `joined`, which checks where each file ends. Its user sets the first two. */
    uint64_t sample_bits; /* of all channels */
    uint64_t line_bytes;  /* of raw samples; else 0 */
    uint64_t joined_bytes;
    bool told_of_cut;
};

/* `sequence` is all zeros. Close it after a failure too. `opened.name` is the file to blame. */
int sequence_open(struct sequence *sequence, const char *const *paths, size_t count,
                  const struct source_request *request, struct error *error);
void sequence_close(struct sequence *sequence);

/* False where nothing can follow the open file. */
bool sequence_has_more(const struct sequence *sequence);

/* Once the open file is read: opens the next, which must be like the first. Returns 1, or 0. */
int sequence_next(struct sequence *sequence, struct error *error);

int sequence_rewind(struct sequence *sequence, struct error *error);
bool sequence_reads(const struct sequence *sequence, const struct stat *file);
void sequence_on_idle(struct sequence *sequence, struct idle_callback on_idle);
