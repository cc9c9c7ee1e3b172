/* The files that a daemon leaves its successor: a checkpoint, recent settings, clients' leases. */
#pragma once

#include "common/ipc/shm.h"
#include "daemon/dispatch/core/checkpoint.h"

#include <jansson.h>

#define HANDOVER_SETTINGS ((size_t)4 * LIMIT_STREAMS) /* files of them that are kept */

/* Zeroed, it is closed. */
struct handover {
    bool is_open;
    int runtime_dir; /* not its own */
    int folder;
    struct shm checkpoint;
    struct checkpoint *former; /* or NULL */
    bool successor_has_work;
    uint64_t saved[HANDOVER_SETTINGS]; /* the digests of the settings, the newest first */
};

/* Reads the former checkpoint, which stays in place until handover_take_over(). */
int handover_open(struct handover *handover, int runtime_dir, struct error *error);

/* The new checkpoint is complete. Removes the files that it has no use for. */
int handover_take_over(struct handover *handover, struct error *error);

/* Removes it all, unless `successor_has_work`. */
void handover_close(struct handover *handover);

/* Settings by their digest. Loading gives NULL where they are not there. */
void handover_save_settings(struct handover *handover, uint64_t digest, const json_t *settings);
json_t *handover_load_settings(const struct handover *handover, uint64_t digest);

/* A descriptor of the client's lease, to be passed to it; or -1. */
int lease_grant(const struct handover *handover, uint32_t uid, uint32_t token, bool locked);

/* Whether its client still holds it. `*lease` is zeroed where there is none. */
bool lease_read(const struct handover *handover, uint32_t uid, uint32_t token, struct lease *lease);

void lease_rename(const struct handover *handover, uint32_t uid, uint32_t token,
                  uint32_t new_token);
void lease_remove(const struct handover *handover, uint32_t uid, uint32_t token);
