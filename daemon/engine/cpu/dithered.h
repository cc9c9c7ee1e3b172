/* Roundings at random, as common/steps/dither.h describes them. */
#pragma once

#include "common/steps/dither.h"
#include "daemon/engine/cpu/vector.h"

SHARED_INLINE float narrowed_with(double exact, float dither)
{
    return (float)(exact + (double)(dither_unit((float)exact) * dither));
}

#if defined(__AVX2__) || defined(__aarch64__)
#define HAS_FMA true
#else
#define HAS_FMA false
#endif

/* (code - high - low) * scale. Knuth's sum finds what the first difference rounds away. */
SHARED_INLINE float dithered_difference(float code, float high, float low, float scale,
                                        float dither)
{
    float most = code - high;
    float taken = most - code;
    float rest = ((code - (most - taken)) - (high + taken) - low) * scale;

    if (!HAS_FMA)
        return narrowed_with((double)most * scale + rest, dither);
    return fmaf(most, scale, fmaf(dither_unit(most * scale), dither, rest));
}

SHARED_INLINE floats dither_units(floats values)
{
    return (floats)((words)values & F32_EXPONENT_MASK);
}

/* a * b + noise, where the product must not be rounded before the noise is in it. */
SHARED_INLINE floats product_with(floats a, floats b, floats noise)
{
    if (HAS_FMA)
        return floats_fma(a, b, noise);
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = (float)((double)a[lane] * b[lane] + noise[lane]);
    return a;
}

/* exact * scale + rest */
SHARED_INLINE floats floats_dithered(floats exact, floats scale, floats rest, const float *dither)
{
    return product_with(exact, scale,
                        floats_fma(dither_units(exact * scale), floats_load(dither), rest));
}

/* A sum of products in float64, in which each product is exact. */
struct wide_sum {
    doubles halves[2];
};

SHARED_INLINE void wide_sum_add(struct wide_sum *sum, const float *a, const float *b)
{
    UNROLLED
    for (size_t i = 0; i < 2; i++)
        sum->halves[i] += doubles_of(a + i * WIDE_LANES) * doubles_of(b + i * WIDE_LANES);
}

SHARED_INLINE floats wide_sum_dithered(const struct wide_sum *sum, floats dither)
{
    floats high = {0};
    floats low = {0};

    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        double exact = sum->halves[lane / WIDE_LANES][lane % WIDE_LANES];

        high[lane] = (float)exact;
        low[lane] = (float)(exact - high[lane]);
    }
    return high + floats_fma(dither_units(high), dither, low);
}
