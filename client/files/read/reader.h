/* A supply of bytes: a file, or a filter that draws on another reader. */
#pragma once

#include "common/base/error.h"
#include "common/base/numbers.h"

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

/* Reads on for so many bytes, or to the end. Returns how many there were. */
static inline int64_t reader_discard(struct reader *reader, uint64_t bytes, struct error *error)
{
    uint64_t passed[2 * KIB];
    uint64_t done = 0;

    for (int64_t got = sizeof passed; done < bytes && got == sizeof passed; done += (uint64_t)got)
        if ((got = reader->read(reader, passed, min_u64(bytes - done, sizeof passed), error)) < 0)
            return got;
    return (int64_t)done;
}

static inline void reader_close(struct reader *reader)
{
    if (reader->close)
        reader->close(reader);
    else
        free(reader);
}

/* These two go on to all that it draws on, and accept NULL. */
static inline void reader_close_all(struct reader *reader)
{
    for (struct reader *from; reader; reader = from) {
        from = reader->from;
        reader_close(reader);
    }
}

static inline int reader_rewind_all(struct reader *reader, struct error *error)
{
    int result = 0;

    for (; reader && result == 0; reader = reader->from)
        result = reader->rewind ? reader->rewind(reader, error) : 0;
    return result;
}
