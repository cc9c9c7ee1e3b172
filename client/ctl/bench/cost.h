/* What a daemon and its engines cost the machine, as the kernel counts it. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>

/* Each takes the daemon's status, which names the processes. */

/* The processor time that daemon and engines have used so far. */
int cost_seconds(const json_t *status, double *seconds, struct error *error);

/* The daemon's resident memory, code and libraries included, less shared memory. */
int cost_own_bytes(const json_t *status, double *bytes, struct error *error);
