/* A supply of bytes. One reader may draw on another, which it does not own. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>

#define SIZE_UNKNOWN UINT64_MAX

struct reader {
    /* Returns the bytes read: fewer than `size` only at the end, or after a request to stop. */
    int64_t (*read)(struct reader *reader, void *data, size_t size, struct error *error);
    int (*rewind)(struct reader *reader, struct error *error);
    void (*close)(struct reader *reader);
};

/* Work to do every STOP_POLL_MS while a read waits. Its failure ends the read. */
struct idle_callback {
    int (*run)(void *context, struct error *error); /* may be NULL */
    void *context;
};

static inline void reader_close(struct reader *reader)
{
    if (reader)
        reader->close(reader);
}
