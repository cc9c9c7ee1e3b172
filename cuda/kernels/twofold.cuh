/* Sums to 46 bits as two float32s, which most GPUs add far faster than one float64. */
#pragma once

#include "cuda/kernels/team.cuh"

/* Of I and Q. */
struct alignas(16) twofold {
    float2 high;
    float2 low;
};

/* Knuth's sum, which finds what it rounded away. */
DEVICE_INLINE twofold operator+(twofold a, float2 b)
{
    float2 sum = a.high + b;
    float2 taken = sum - a.high;

    return {sum, a.low + ((a.high - (sum - taken)) + (b - taken))};
}

DEVICE_INLINE twofold operator+(twofold a, twofold b)
{
    twofold sum = twofold{a.high, a.low + b.low} + b.high;

    return twofold{sum.high, {}} + sum.low;
}

DEVICE_INLINE twofold operator-(twofold a, twofold b)
{
    return a + twofold{b.high * -1, b.low * -1};
}

/* sum + a * b. A bare product might be fused with a sum, which would then miss its rounding. */
DEVICE_INLINE twofold plus_product(twofold sum, float2 a, float b)
{
    float2 product = multiply_add(a, b, make_float2(0, 0));

    return twofold{sum.high, sum.low + multiply_add(a, b, product * -1)} + product;
}

/* The sum over the lanes before this one. `total` gets that of the whole warp. */
DEVICE_INLINE twofold sum_before_lane(twofold value, twofold &total)
{
    twofold before = {};

#pragma unroll
    for (uint32_t apart = 1; apart < WARP_THREADS; apart *= 2) {
        twofold other = {swap_lanes(value.high, apart), swap_lanes(value.low, apart)};

        if (threadIdx.x & apart)
            before = before + other;
        value = value + other;
    }
    total = value;
    return before;
}
