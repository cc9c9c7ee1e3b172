/* A place in an input's frames, and how to keep one in memory that outlasts its writer. */
#pragma once

#include "common/ipc/ring.h"

#define SEQUENCE_LIMIT (UINT64_C(1) << 62)
#define SEQUENCE_END UINT64_MAX /* past a session's end mark */

/* All of `session` before `sequence` lies behind it, and so does every earlier session. */
struct position {
    uint64_t sequence;
    uint32_t session; /* 0: before the first */
};

static inline bool position_equal(struct position a, struct position b)
{
    return a.session == b.session && a.sequence == b.sequence;
}

/* A position that is whole at whichever instruction its writer is killed. */
struct bookmark {
    struct position cells[2];
    _Atomic uint32_t current;
};

static inline struct position bookmark_get(const struct bookmark *bookmark)
{
    return bookmark->cells[atomic_load_explicit(&bookmark->current, memory_order_acquire) & 1];
}

static inline void bookmark_set(struct bookmark *bookmark, struct position position)
{
    uint32_t other = ~atomic_load_explicit(&bookmark->current, memory_order_relaxed) & 1;

    bookmark->cells[other] = position;
    atomic_store_explicit(&bookmark->current, other, memory_order_release);
}

/*
 * A client's file in the runtime directory, for the successor of a daemon that dies. The client
 * holds a lock on it for as long as it means to come back, and keeps in it what a producer has
 * committed or a consumer has released.
 */
struct lease {
    struct bookmark reached;
    uint32_t closed; /* it ended on purpose */
};
