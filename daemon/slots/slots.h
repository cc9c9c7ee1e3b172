/* The shared memory of every stream: how much there is to be, and making it. */
#pragma once

#include "common/ipc/shm.h"
#include "daemon/config/config.h"
#include "daemon/dispatch/dispatch.h"

struct block {
    struct pool_shape shape;
    struct shm shm;
};

static inline uint64_t block_bytes(const struct block *block)
{
    return block->shape.slot_bytes * block->shape.count;
}

/* Two generations of settings share what has the same id. 0: not made yet. */
struct stream_rings {
    uint32_t frames_id;
    struct block frames;
    bool is_renewed;  /* new frames are to have the shape of the old */
    int read_only_fd; /* of the frames, for consumers */

    /* A pipeline's, for its engines. */
    uint32_t plan_id;
    char name[NAME_BYTES];
    uint32_t input_id; /* the frames that the plan reads and writes */
    uint32_t output_id;
    struct block carry;
    struct block sums;
    struct shm recipe;
};

#define RINGS_ENTRIES (LIMIT_STREAMS + LIMIT_EDITIONS)

struct rings {
    /* From LIMIT_STREAMS on: plans of earlier settings, which frames of that time still need. */
    struct stream_rings streams[RINGS_ENTRIES];
    uint64_t bytes;
    uint64_t limit;
    uint32_t last_id;
};

/*
 * Takes over, from the settings in force, whatever `config` leaves as it is. `renewed` has a bit
 * for each stream that is to get new memory all the same.
 */
void rings_inherit(struct rings *rings, const struct config *config, const struct rings *live,
                   const struct config *live_config, uint64_t renewed);

/*
 * Works out every other size and holds the total, with the recipes, against memory_limit. It
 * allocates nothing, and reads no recipe's tables.
 */
int rings_plan(struct rings *rings, const struct config *config, struct error *error);

/* Makes what was planned, and adds each stream to `dispatch`. `live` may be NULL. */
int rings_create(struct rings *rings, const struct config *config, const struct rings *live,
                 struct dispatch *dispatch, struct error *error);

bool rings_have(const struct rings *rings, uint32_t id);

/* The bytes of the earlier plans. */
uint64_t rings_earlier_bytes(const struct rings *rings);

/* Makes an earlier plan for stream `index`, of a recipe that has the same shape. */
int rings_add_earlier(struct rings *rings, uint32_t index, const struct config_stream *pipeline,
                      struct stream_setup *setup);

/* Adds a plan of other settings to the earlier ones, unless `rings` has it. */
void rings_keep_plan(struct rings *rings, const struct stream_rings *plan);
void rings_release_plan(struct stream_rings *plan);

/* Releases all that `kept`, which may be NULL, does not have too. */
void rings_release(struct rings *rings, const struct rings *kept);
