/* Numbers that look random, and are the same in every run. */
#pragma once

#include <stdint.h>

/* SplitMix64's output function: near pairs give unrelated numbers. `minor` is under 2^16. */
static inline uint64_t scramble(uint64_t major, uint32_t minor)
{
    uint64_t bits = ((major << 16) + minor + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* The same, spread evenly from -1 to 1. */
static inline double scramble_noise(uint64_t major, uint32_t minor)
{
    return (double)scramble(major, minor) * 0x1p-63 - 1;
}
