/* A supply of bytes: a file, or a filter that draws on another reader. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define SIZE_UNKNOWN UINT64_MAX

struct reader {
    /* Returns the bytes read: fewer than `size` only at the end, or after a request to stop. */
    int64_t (*read)(struct reader *reader, void *data, size_t size, struct error *error);
    /* These two leave `from` alone. */
    int (*rewind)(struct reader *reader, struct error *error); /* may be NULL */
    void (*close)(struct reader *reader);                      /* NULL: free() will do */
    struct reader *from;
};

/* Work to do every STOP_POLL_MS while a read waits. Its failure ends the read. */
struct idle_callback {
    int (*run)(void *context, struct error *error); /* may be NULL */
    void *context;
};

static inline void reader_close(struct reader *reader)
{
    if (reader->close)
        reader->close(reader);
    else
        free(reader);
}
