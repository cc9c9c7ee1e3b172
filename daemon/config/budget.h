/* Works out how much shared memory each stream gets, within memory_limit. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/dispatch/core/pool.h"

struct stream_budget {
    struct pool_shape frames;
    struct pool_shape carry; /* these two are a pipeline's */
    struct pool_shape sums;
    bool keeps_frames; /* their shape is given */
    bool keeps_plan;   /* likewise for carry and sums */
};

struct budget {
    struct stream_budget streams[LIMIT_STREAMS];
    uint64_t bytes;
    uint64_t limit;
};

static inline uint64_t shape_bytes(const struct pool_shape *shape)
{
    return shape->slot_bytes * shape->count;
}

/*
 * Fills in the shapes that are not given, and holds the total, with the recipes, against
 * memory_limit. It allocates nothing, and reads no recipe's tables.
 */
int budget_plan(struct budget *budget, const struct config *config, struct error *error);
