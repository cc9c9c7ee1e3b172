/* What the reader of a file type fills in, for source.c to cut into frames. */
#pragma once

#include "client/files/read/infile.h"
#include "client/files/read/lister.h"
#include "client/files/read/metadata.h"
#include "client/files/read/request.h"
#include "client/files/sidecar/reader.h"
#include "common/format/npy.h"

#include <errno.h>

struct opened_file {
    const char *name;      /* for messages */
    const char *kind;      /* of file, likewise */
    struct lister *lister; /* which outlasts it */
    const char *path;
    struct metadata metadata;
    struct infile *file;           /* what `samples` draws on; NULL where that is not one file */
    struct stat identity;          /* of the file with the samples */
    struct stat json;              /* of its sidecar */
    struct stat companion;         /* of its SigMF metadata */
    struct reader *samples;        /* the last filter, or else the file */
    uint64_t bytes;                /* of the samples as they come out, or SIZE_UNKNOWN */
    struct sidecar_reader sidecar; /* open only where a recording's frames are as it lists them */
    struct infile *whole;          /* a .npy file, of which `samples` is one array */
    bool may_go_on;                /* another may follow there */
};

/* Has the samples come from the file at `path`, or "-". */
int opened_open(struct opened_file *opened, const char *path, struct error *error);

/* Leaves all zeros. */
void opened_close(struct opened_file *opened);

/* Has the samples come through `filter`, and takes it over. It is NULL where memory ran out. */
int opened_add_filter(struct opened_file *opened, struct reader *filter, struct error *error);

/* Has the samples come from `file` instead, which may be NULL, and takes it over. */
void opened_replace(struct opened_file *opened, struct infile *file);

/* Makes the samples a seekable file, by way of a copy where they are not. */
int opened_make_seekable(struct opened_file *opened, struct error *error);

/* For a rate that is read off a name or a column of times: a rate that the user gives wins. */
void opened_infer_rate(struct opened_file *opened, const struct source_request *request,
                       double rate);

/* Give `opened` its name and lister. What it holds afterwards is the caller's, after a failure too.
 */
int detect_and_open(struct opened_file *opened, const char *path,
                    const struct source_request *request, struct error *error);

/* The reader of a row of the table in kinds.c. It is given `file` open at its first byte. */
typedef int file_type_open(struct opened_file *opened, const struct source_request *request,
                           struct error *error);

file_type_open archive_open;
file_type_open csv_open;
file_type_open hdf5_open;
file_type_open mat_open;
file_type_open npy_open;
file_type_open sound_open;
file_type_open tiff_open;
file_type_open wav_open;

/* Returns 1, or 0 where the file holds no further array. */
file_type_open npy_open_next;

/* Reads a .npy header, and leaves `file` at the first item. */
int npy_take_header(struct infile *file, struct npy_header *header, struct error *error);
