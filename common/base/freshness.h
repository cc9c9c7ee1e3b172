/* For how long a level stands for the present, once its stream has fallen silent. */
#pragma once

#include "common/base/clock.h"
#include "common/base/numbers.h"

#define DEFAULT_SILENCE_S 10

/* Two of the usual intervals between frames, and then the input's stall_timeout if it has one. */
static inline uint64_t freshness_ns(double stall_timeout, uint64_t interval_ns)
{
    return 2 * interval_ns + clock_seconds_to_ns(stall_timeout ? stall_timeout : DEFAULT_SILENCE_S);
}

/* Learns that interval from frames as they come. A single long pause does not count. */
struct cadence {
    uint64_t last_ns;
    uint64_t gaps_ns[2];
};

static inline uint64_t cadence_note(struct cadence *cadence, uint64_t now_ns)
{
    cadence->gaps_ns[1] = cadence->gaps_ns[0];
    cadence->gaps_ns[0] = cadence->last_ns ? now_ns - cadence->last_ns : 0;
    cadence->last_ns = now_ns;
    return min_u64(cadence->gaps_ns[0], cadence->gaps_ns[1]);
}
