/* What to tell an engine next, so that it has the memory and plans that the daemon wants of it. */
#pragma once

#include "common/ipc/message.h"
#include "daemon/daemon.h"

/* What an engine has been told so far. Zeroed: nothing. */
struct briefing {
    bool opened;
    bool serves;
    uint32_t frames[ENGINE_PLACES]; /* ids, by their place */
    uint32_t plans[ENGINE_PLACES];
};

/*
 * False when the engine has all of the settings in force and of a change being prepared, and no
 * more. The descriptors stay the daemon's.
 */
bool orders_next(const struct daemon *daemon, uint32_t device, struct briefing *briefing,
                 struct order *order, struct message_fds *fds);

/* The engine could not carry out `order`, and goes on without it. */
void orders_take_back(struct briefing *briefing, const struct order *order);

/* What the size of the rings and recipes adds to the time that one order may take. */
uint64_t orders_extra_ns(const struct daemon *daemon);
