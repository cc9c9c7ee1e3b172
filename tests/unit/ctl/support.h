/* Files in memory, and whole sources read from them. */
#pragma once

#include "client/files/read/source.h"
#include "common/format/npy.h"

#define MOST_CONTENT_BYTES (64 * KIB)

struct content {
    unsigned char bytes[MOST_CONTENT_BYTES];
    size_t size;
};

struct memory_file {
    int fd;
    char path[sizeof "/proc/self/fd/2147483647"];
};

void content_add(struct content *content, const void *bytes, size_t size);

struct memory_file memory_file_of(const struct content *content);

/* Opens, fits and reads all of it, with its own metadata and lines of `samples` where it has none.
 */
int read_whole(const struct content *content, uint32_t samples, struct content *out,
               struct error *error);

/* The next of a seeded sequence. */
uint32_t next_random(uint32_t *state);
