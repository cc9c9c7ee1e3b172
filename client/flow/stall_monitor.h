/* Says why frames do not flow, or go nowhere, from the daemon's status. Each thing is said once. */
#pragma once

#include <stdint.h>

enum stall_monitor_role {
    MONITOR_FOR_CONSUMER, /* the input has no producer */
    MONITOR_FOR_PRODUCER, /* nothing consumes the input, or someone holds it back */
};

struct stall_monitor;

/*
 * Starts a thread. `frames` counts the caller's frames, and outlives the watch, as do the names.
 * It only informs, so it may give NULL, and is silent for a user who may not call status.
 */
struct stall_monitor *stall_monitor_start(enum stall_monitor_role role, const char *runtime_dir,
                                          const char *input, const _Atomic uint64_t *frames);

/* Accepts NULL. */
void stall_monitor_stop(struct stall_monitor *monitor);
