/* Seeded chance, for simulated worlds. */
#pragma once

#include <stdint.h>

/* SplitMix64 */
static inline uint64_t scramble(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* Both ends included. */
static inline uint32_t draw_from(uint64_t *state, uint32_t low, uint32_t high)
{
    return low + (uint32_t)((scramble((*state)++) >> 32) * (high - low + UINT64_C(1)) >> 32);
}
