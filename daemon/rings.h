/* The shared memory of every stream: how much there is to be, and making it. */
#pragma once

#include "common/ipc/shm.h"
#include "daemon/config.h"
#include "daemon/dispatch/dispatch.h"

struct block {
    struct pool_shape shape;
    struct shm shm;
};

struct stream_rings {
    struct block frames;
    int read_only_fd; /* of the frames, for consumers */

    /* A pipeline's, for its engines. */
    struct block carry;
    struct block sums;
    struct shm recipe;
};

struct rings {
    struct stream_rings streams[LIMIT_STREAMS];
    uint64_t bytes;
    uint64_t limit;
};

/* Works out every size and holds the total against memory_limit. It allocates nothing. */
int rings_plan(struct rings *rings, const struct config *config, struct error *error);

/* Makes what was planned, and adds each stream to `dispatch`. */
int rings_create(struct rings *rings, const struct config *config, struct dispatch *dispatch,
                 struct error *error);
void rings_release(struct rings *rings);
