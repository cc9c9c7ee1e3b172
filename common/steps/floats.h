/* Branch-free floating-point helpers of the steps, which vectorise on the host. */
#pragma once

#include "common/base/numbers.h"

#include <math.h>
#include <string.h>

#define F32_MANTISSA_BITS 23
#define F32_EXPONENT_BIAS 127
#define F32_EXPONENT_MASK 0x7f800000
#define F32_SQRT_HALF_BITS 0x3f3504f3
#define F64_MANTISSA_BITS 52
#define F64_EXPONENT_BIAS 1023
#define F64_SQRT_HALF_BITS UINT64_C(0x3fe6a09e667f3bcd)

SHARED_INLINE uint32_t step_bits_of_float(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

SHARED_INLINE float step_float_of_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* To 3e-7, for a normal, positive `value` near 1. Infinity and NaN come back as they are. */
SHARED_INLINE float step_log2(float value)
{
#ifdef __CUDA_ARCH__
    return __log2f(value);
#else
    uint32_t bits = step_bits_of_float(value);
    int32_t exponent = (int32_t)(bits - F32_SQRT_HALF_BITS) >> F32_MANTISSA_BITS;
    float mantissa = step_float_of_bits(bits - ((uint32_t)exponent << F32_MANTISSA_BITS));
    /* log2(m) = 2 / ln 2 * atanh(z), as its series; |z| is at most 0.172. */
    float z = (mantissa - 1) / (mantissa + 1);
    float square = z * z;
    float series =
        2.88539008F + square * (0.961796694F + square * (0.577078016F + square * 0.412198583F));

    return value < INFINITY ? (float)exponent + z * series : value;
#endif
}

/* To 1e-10, for a normal, positive `value`. Infinity and NaN come back as they are. */
SHARED_INLINE double step_log2_wide(double value)
{
    const uint64_t one = (uint64_t)F64_EXPONENT_BIAS << F64_MANTISSA_BITS;
    uint64_t bits;
    double mantissa;

    memcpy(&bits, &value, sizeof(bits));
    uint64_t biased = (bits + (one - F64_SQRT_HALF_BITS)) >> F64_MANTISSA_BITS;
    bits += one - (biased << F64_MANTISSA_BITS);
    memcpy(&mantissa, &bits, sizeof(mantissa));

    double z = (mantissa - 1) / (mantissa + 1);
    double s = z * z;
    double series = 1 + s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s * (1. / 11)))));
    double result = (double)((int32_t)biased - F64_EXPONENT_BIAS) + 2 * M_LOG2E * z * series;

    return value < (double)INFINITY ? result : value;
}

/* re^2 + im^2 as `power` * `unit`^2, which holds for any float32 without under- or overflow. */
struct step_split {
    float power; /* 0, or from 2^-46 to 32 */
    float unit;  /* a power of two */
};

SHARED_INLINE struct step_split step_split_power(float re, float im)
{
    const int32_t least = 1 << F32_MANTISSA_BITS;
    const int32_t most = (2 * F32_EXPONENT_BIAS - 1) << F32_MANTISSA_BITS;
    int32_t of_re = (int32_t)(step_bits_of_float(re) & F32_EXPONENT_MASK);
    int32_t of_im = (int32_t)(step_bits_of_float(im) & F32_EXPONENT_MASK);
    int32_t unit = of_re > of_im ? of_re : of_im;
    struct step_split split;

    unit = unit > least ? unit : least;
    unit = unit < most ? unit : most;

    float inverse = step_float_of_bits((uint32_t)(most + least - unit));

    re *= inverse;
    im *= inverse;
    split.power = re * re + im * im;
    split.unit = step_float_of_bits((uint32_t)unit);
    return split;
}

SHARED_INLINE float step_power(float re, float im)
{
    return re * re + im * im;
}

SHARED_INLINE double step_power_wide(float re, float im)
{
    return (double)re * (double)re + (double)im * (double)im;
}
