/* Holds a sample of real results against the float64 reference. */
#pragma once

#include "daemon/engine/live_sample.h"

enum live_verdict {
    LIVE_RIGHT,
    LIVE_UNDECIDED, /* for want of memory, or since the input may have changed under the job */
};

/*
 * A producer can write to a slot after its commit, and then a right result does not match the copy.
 * So a mismatch counts only if it comes again when `worker` runs the same part on the copy, which
 * nobody else can write. Returns a verdict, -EBADMSG with the wrong value, or the back end's
 * failure.
 */
int live_check(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
               uint32_t worker, struct error *error);
