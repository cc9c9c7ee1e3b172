/*
 * The folder in the runtime directory through which a daemon's successor takes over: the
 * dispatcher's checkpoint, and a lease for each client that means to come back.
 */
#pragma once

#include "common/ipc/shm.h"
#include "daemon/dispatch/checkpoint.h"

/* Zeroed, it is closed. */
struct handover {
    bool is_open;
    int runtime_dir; /* not its own */
    int folder;
    struct shm checkpoint;
    struct checkpoint *former; /* or NULL */
};

/* Reads the former checkpoint, which stays in place until handover_take_over(). */
int handover_open(struct handover *handover, int runtime_dir, struct error *error);

/* The new checkpoint is complete. Removes the leases of clients that it does not list. */
int handover_take_over(struct handover *handover, struct error *error);

/* Removes it all, unless a successor has `something_to_do`. */
void handover_close(struct handover *handover, bool something_to_do);

/* A descriptor of the client's lease, to be passed to it; or -1. */
int lease_grant(const struct handover *handover, uint32_t uid, uint32_t token, bool locked);

/* Whether its client still holds it. `*lease` is zeroed where there is none. */
bool lease_read(const struct handover *handover, uint32_t uid, uint32_t token, struct lease *lease);

void lease_rename(const struct handover *handover, uint32_t uid, uint32_t token,
                  uint32_t new_token);
void lease_remove(const struct handover *handover, uint32_t uid, uint32_t token);
