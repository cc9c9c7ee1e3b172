/* Makes the shared memory of every stream, and passes it from one generation to the next. */
#pragma once

#include "common/ipc/shm.h"
#include "daemon/config/budget.h"
#include "daemon/dispatch/dispatch.h"

struct block {
    struct pool_shape shape;
    struct shm shm;
};

/* Two generations of settings share what has the same id. 0: not made yet. */
struct stream_slots {
    uint32_t frames_id;
    struct block frames;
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

#define SLOTS_ENTRIES (LIMIT_STREAMS + LIMIT_VERSIONS)

struct slots {
    /* From LIMIT_STREAMS on: plans of earlier settings, which frames of that time still need. */
    struct stream_slots streams[SLOTS_ENTRIES];
    struct budget budget;
    uint32_t last_id;
};

/*
 * Takes over, from the settings in force, whatever `config` leaves as it is. `renewed` has a bit
 * for each stream that is to get new memory all the same.
 */
void slots_inherit(struct slots *slots, const struct config *config, const struct slots *live,
                   const struct config *live_config, uint64_t renewed);

/* Makes what was not inherited, and adds each stream to `dispatch`. `live` may be NULL. */
int slots_create(struct slots *slots, const struct config *config, const struct slots *live,
                 struct dispatch *dispatch, struct error *error);

bool slots_have(const struct slots *slots, uint32_t id);

/* The bytes of the earlier plans. */
uint64_t slots_earlier_bytes(const struct slots *slots);

/* Makes an earlier plan for stream `index`, of a recipe that has the same shape. */
int slots_add_earlier(struct slots *slots, uint32_t index, const struct config_stream *pipeline,
                      struct stream_setup *setup);

/* Adds a plan of other settings to the earlier ones, unless `slots` has it. */
void slots_keep_plan(struct slots *slots, const struct stream_slots *plan);
void slots_release_plan(struct stream_slots *plan);

/* Releases all that `kept`, which may be NULL, does not have too. */
void slots_release(struct slots *slots, const struct slots *kept);
