/* Transposes a file's matrix into a temporary file, in constant memory. */
#pragma once

#include "client/files/read/infile.h"

#include <string.h>

/* With a size that the compiler knows, an item is one move and no call. */
static inline void copy_items(unsigned char *to, size_t to_step, const unsigned char *from,
                              size_t from_step, uint64_t count, size_t size)
{
    for (; count; count--, to += to_step, from += from_step) {
        if (size == sizeof(uint16_t))
            memcpy(to, from, sizeof(uint16_t));
        else if (size == sizeof(uint32_t))
            memcpy(to, from, sizeof(uint32_t));
        else
            memcpy(to, from, size);
    }
}

/* Rows follow each other in the file. */
struct matrix {
    uint64_t rows;
    uint64_t columns;
    size_t item_bytes;
};

/*
 * Reads the samples of `file`, which is seekable, `block_bytes` at a time. `*copy` has no name, and
 * serves infile_read_at() alone; close its descriptor. -EINTR after a request to stop.
 */
int transpose(const struct infile *file, struct matrix matrix, size_t block_bytes,
              struct infile *copy, struct error *error);
