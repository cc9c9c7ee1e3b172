/* A file or a pipe, as a reader. */
#pragma once

#include "client/files/read/reader.h"

#include <stdbool.h>
#include <sys/stat.h>

#define INFILE_PEEK_BYTES 12

struct infile {
    struct reader reader;
    int fd;
    struct stat status;
    bool seekable;
    uint64_t position;
    uint64_t start; /* where rewinding leads */
    uint64_t end;   /* SIZE_UNKNOWN in a pipe, unless a header gave one */
    /* Taken from a pipe to be looked at, and still to be read. */
    unsigned char ahead[INFILE_PEEK_BYTES];
    size_t ahead_bytes;
    struct idle_callback on_idle; /* while a pipe is silent or slow */
};

/* "-" is standard input. Messages omit the path. It needs reader_close() after a failure too. */
int infile_open(const char *path, struct infile **opened, struct error *error);

/* Whether the next bytes are these, with '?' for any byte. It waits for no more than it must. */
bool infile_begins_with(struct infile *file, const char *pattern);

/* Fails with -EBADMSG, naming `what`, where the file ends first. */
int infile_take(struct infile *file, void *data, size_t size, const char *what,
                struct error *error);
int infile_skip(struct infile *file, uint64_t bytes, const char *what, struct error *error);

/* Reads a seekable file anywhere, and leaves its position alone. */
int infile_read_at(const struct infile *file, void *data, size_t size, uint64_t offset,
                   struct error *error);

/* The bytes before the end, or SIZE_UNKNOWN. */
uint64_t infile_left(const struct infile *file);

/* The samples begin here, and take at most `bytes`, which may be SIZE_UNKNOWN. */
void infile_mark_samples(struct infile *file, uint64_t bytes);
