/* A file or a pipe, as a reader. */
#pragma once

#include "client/files/read/reader.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#define INFILE_PEEK_BYTES 1024

struct infile {
    struct reader reader;
    int fd;
    struct stat status;
    bool seekable;
    unsigned sharers;
    uint64_t position;
    uint64_t start; /* where rewinding leads */
    uint64_t end;   /* SIZE_UNKNOWN in a pipe, unless a header gave one */
    /* The next bytes, taken to be looked at. */
    unsigned char ahead[INFILE_PEEK_BYTES];
    size_t ahead_bytes;
    uint64_t ahead_at;            /* in a seekable file: the position at which they were taken */
    struct idle_callback on_idle; /* while a pipe is silent or slow */
};

/* "-" is standard input. Messages omit the path. It needs reader_close() after a failure too. */
int infile_open(const char *path, struct infile **opened, struct error *error);

/* The same for a descriptor, which it takes over. One of -1 fails with errno's cause. */
int infile_adopt(int fd, struct infile **opened, struct error *error);

/* Has it outlast one more reader_close(). */
static inline struct infile *infile_share(struct infile *file)
{
    file->sharers++;
    return file;
}

/* The byte so far ahead, under INFILE_PEEK_BYTES, or EOF. It waits for no more than it must. */
int infile_peek(struct infile *file, size_t index);

/* The same, with EOF also where a pipe has not given that byte by `deadline_ns`. */
int infile_peek_by(struct infile *file, size_t index, uint64_t deadline_ns);

/* Whether so many bytes can be had without waiting. */
bool infile_holds(const struct infile *file, size_t bytes);

/* Whether these bytes, with '?' for any, stand so far ahead. */
bool infile_has(struct infile *file, size_t distance, const char *pattern, size_t length);

#define INFILE_HAS(file, distance, literal) infile_has(file, distance, literal, sizeof(literal) - 1)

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

/* Goes on past the samples that were marked. */
void infile_unmark(struct infile *file);
