/* Complex arithmetic on float2. */
#pragma once

#include "cuda/kernels/launch.h"

#define FRAME (SHAPE.frame)
#define SEARCH (SHAPE.search)

DEVICE_INLINE float2 operator+(float2 a, float2 b)
{
    return make_float2(a.x + b.x, a.y + b.y);
}

DEVICE_INLINE float2 operator-(float2 a, float2 b)
{
    return make_float2(a.x - b.x, a.y - b.y);
}

DEVICE_INLINE float2 operator*(float2 a, float2 b)
{
    return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

DEVICE_INLINE float2 operator*(float2 a, float b)
{
    return make_float2(a.x * b, a.y * b);
}

DEVICE_INLINE float2 multiply_add(float2 a, float weight, float2 sum)
{
    return make_float2(fmaf(a.x, weight, sum.x), fmaf(a.y, weight, sum.y));
}

DEVICE_INLINE float2 conjugate(float2 a)
{
    return make_float2(a.x, -a.y);
}

DEVICE_INLINE float2 times_minus_i(float2 a)
{
    return make_float2(a.y, -a.x);
}

/* a + b and a - b, in place. */
DEVICE_INLINE void butterfly(float2 &a, float2 &b)
{
    float2 difference = a - b;

    a = a + b;
    b = difference;
}

/* a + w b and a - w b, in place, as six fused operations. */
DEVICE_INLINE void butterfly(float2 &a, float2 &b, float2 w)
{
    float2 sum =
        make_float2(fmaf(w.x, b.x, fmaf(-w.y, b.y, a.x)), fmaf(w.x, b.y, fmaf(w.y, b.x, a.y)));

    b = make_float2(fmaf(2, a.x, -sum.x), fmaf(2, a.y, -sum.y));
    a = sum;
}

/*
 * Turns points k and points - k of the transform of paired, halved samples into the same bins of
 * the real transform. `twiddle` is exp(-2 pi i k / fft_size).
 */
DEVICE_INLINE void unpair(float2 &low, float2 &high, float2 twiddle)
{
    high = conjugate(high);
    butterfly(low, high);

    float2 even = low;

    butterfly(low, high, times_minus_i(twiddle));
    high.y = fmaf(-2, even.y, low.y); /* the conjugate, at no further cost */
}
