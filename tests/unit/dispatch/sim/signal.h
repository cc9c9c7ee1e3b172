/* The samples that producers send, and the checksum that stands in for a spectrum. */
#pragma once

#include "tests/unit/dispatch/sim/streams.h"

/* A frame's tag decides all its samples, so the model never reads a slot to know them. */
static inline uint32_t signal_sample(uint64_t tag, uint32_t index, uint32_t bits)
{
    return (uint32_t)(scramble(tag * MOST_LINES * MOST_SAMPLES + index) >> (64 - bits));
}

/* A poisoned frame takes down each engine that works on it. */
static inline bool signal_is_poisoned(uint64_t tag)
{
    return tag & 1;
}

/* Where a sample lies in a frame, least significant bit first. */
static inline uint64_t signal_bit_of(const struct shape *shape, uint32_t index)
{
    return (uint64_t)index * shape->bits + (uint64_t)(index / shape->samples) * shape->padding * 8;
}

static inline uint32_t plan_length(const struct plan *plan)
{
    return plan->chain.length ? plan->chain.length : plan->shape.samples;
}

static inline uint32_t plan_hop(const struct plan *plan)
{
    return plan->chain.length ? plan->chain.hop : plan->shape.samples;
}

static inline uint32_t plan_repeats(const struct plan *plan)
{
    return plan->chain.repeats ? plan->chain.repeats : 1;
}

/* Under 2^16, so that sums are exact in any order. It depends on each sample's place too. */
static inline double signal_checksum(const struct plan *plan, const uint32_t *window, uint32_t bin)
{
    uint32_t checksum = plan->salt + bin;

    for (uint32_t i = 0; i < plan_length(plan); i++)
        checksum = checksum * 31 + window[i];
    return checksum % 65521;
}

static inline double signal_join(const struct plan *plan, double sum, double more)
{
    if (plan->chain.takes_min)
        return more < sum ? more : sum;
    if (plan->chain.takes_max)
        return more > sum ? more : sum;
    return sum + more;
}

static inline float signal_result(const struct plan *plan, double sum, uint64_t lines)
{
    return (float)(plan->chain.takes_max || plan->chain.takes_min ? sum
                                                                  : sum * (1 / (double)lines));
}
