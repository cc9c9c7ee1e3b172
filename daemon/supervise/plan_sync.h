/* What to tell an engine next, so that it has the memory and plans that the daemon wants of it. */
#pragma once

#include "common/ipc/message.h"
#include "daemon/slots/slots.h"

/* What every engine is to have. */
struct sync_target {
    const struct setup *live;
    const struct setup *prepared; /* a change that is under way, or NULL */
};

/* What an engine has been told so far. Zeroed: nothing. */
struct plan_sync {
    bool opened;
    bool serves;
    uint32_t frames[ENGINE_PLACES]; /* ids, by their place */
    uint32_t plans[ENGINE_PLACES];
};

/* False when the engine has all of `target`, and no more. The descriptors stay the daemon's. */
bool plan_sync_next(const struct sync_target *target, uint32_t device, struct plan_sync *sync,
                    struct order *order, struct message_fds *fds);

/* What the size of the slots and recipes adds to the time that one order may take. */
uint64_t plan_sync_extra_ns(const struct sync_target *target);
