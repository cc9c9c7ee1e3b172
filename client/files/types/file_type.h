/* What the reader of a file type fills in, for source.c to cut into frames. */
#pragma once

#include "client/files/read/infile.h"
#include "client/files/read/metadata.h"
#include "client/files/sidecar/reader.h"
#include "common/format/npy.h"

#include <errno.h>

struct opened_file {
    const char *name; /* for messages */
    struct metadata metadata;
    struct infile *file;
    struct stat companion;         /* of the sidecar or SigMF metadata that was read too */
    struct reader *samples;        /* the last filter, or else the file */
    uint64_t bytes;                /* of the samples as they come out, or SIZE_UNKNOWN */
    struct sidecar_reader sidecar; /* open only where a recording's frames are as it lists them */
};

/* Has the samples come through `filter`, and takes it over. It is NULL where memory ran out. */
static inline int opened_add_filter(struct opened_file *opened, struct reader *filter,
                                    struct error *error)
{
    if (!filter)
        return error_set(error, -ENOMEM, "out of memory");
    filter->from = opened->samples;
    opened->samples = filter;
    return 0;
}

/* Give `opened` its name. What it holds afterwards is the caller's, after a failure too. */
int detect_and_open(struct opened_file *opened, const char *path,
                    const struct input_settings *wanted, struct error *error);

/* The reader of a row of the table in detect.c. It is given `file` open at its first byte. */
typedef int file_type_open(struct opened_file *opened, const struct input_settings *wanted,
                           struct error *error);

file_type_open npy_open;
file_type_open wav_open;

/* Returns 1, or 0 where `path` has no sidecar, and then nothing of `file` has been read. */
int recording_open(struct opened_file *opened, const char *path, struct error *error);

/* Opens `file` itself. Returns 1, or 0 where `path` does not name a SigMF pair. */
int sigmf_open(struct opened_file *opened, const char *path, struct error *error);

/* Reads a .npy header, and leaves `file` at the first item. */
int npy_take_header(struct infile *file, struct npy_header *header, struct error *error);
