/* The main() of a tool that writes a format. client/files/write/write_job.h has the protocol. */
#pragma once

#include "client/files/write/dimension.h"
#include "client/files/write/write_job.h"

/* The file as it is to be written now. */
struct contents {
    const struct write_job *job;
    const json_t *description;
    struct outfile file;
    struct outfile frames; /* the file that has them: the same one, or a spool */
    struct infile numbers; /* each detection's frame or each line's time, unless its `fd` is -1 */
    uint64_t bytes;
    uint64_t volume; /* 0: the array has no axis of volumes */
    bool has_tail;   /* no more frames will come, so the room after them may be used */
    struct npy_header array;
    struct dimension dimensions[NPY_MAX_DIMENSIONS];
    struct dimension beside[DIMENSIONS_BESIDE];
};

/* The axis that grows. */
static inline uint32_t growing_axis(const struct contents *contents)
{
    return contents->job->form == ARRAY_ONE_FRAME;
}

/* The names of a list's columns, with spaces between them; NULL for other arrays. */
const char *contents_columns(const struct contents *contents, struct error *text);

/* Likewise of the channels, where they have names. */
const char *contents_channels(const struct contents *contents);

/* Call it before writing a head, which after a power cut must name nothing that the disk lacks. */
int contents_settle(const struct contents *contents, struct error *error);

typedef int contents_writer(const struct contents *contents, struct error *error);

/* Returns the exit status. */
int serve(contents_writer *write_contents);
