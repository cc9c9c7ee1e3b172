/* Branch-free floating-point helpers of the steps, which vectorise on the host. */
#pragma once

#include "common/base/numbers.h"

#include <math.h>
#include <string.h>

#define F32_MANTISSA_BITS 23
#define F32_EXPONENT_BIAS 127
#define F32_LEAST_UNIT 1.17549435e-38F /* the least normal power of two */
#define F32_EXPONENT_MASK 0x7f800000
#define F32_SQRT_HALF_BITS 0x3f3504f3
#define F64_MANTISSA_BITS 52
#define F64_EXPONENT_BIAS 1023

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

/* To 5e-7 from 1 to 16, for 0 or a normal, positive `value`. Infinity and NaN pass. */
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

    float finite = value == 0 ? -INFINITY : (float)exponent + z * series;

    return value < INFINITY ? finite : value;
#endif
}

/* exp(x) as its series, for an x of at most half an octave. */
SHARED_INLINE float step_small_exp(float x)
{
    float tail = 1 / 24.0F + x * (1 / 120.0F + x * (1 / 720.0F + x * (1 / 5040.0F)));

    return 1 + x * (1 + x * (1 / 2.0F + x * (1 / 6.0F + x * tail)));
}

/* re^2 + im^2 as `power` * `unit`^2, which holds for any float32 without under- or overflow. */
struct step_split {
    float power; /* under 2^127 */
    float unit;  /* a power of two */
};

/* For a power of two from 2^-126 to 2^126. */
SHARED_INLINE float step_inverse_of_unit(float unit)
{
    return step_float_of_bits((2 * F32_EXPONENT_BIAS << F32_MANTISSA_BITS) -
                              step_bits_of_float(unit));
}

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

    float inverse = step_inverse_of_unit(step_float_of_bits((uint32_t)unit));

    re *= inverse;
    im *= inverse;
    split.power = re * re + im * im;
    split.unit = step_float_of_bits((uint32_t)unit);
    return split;
}

SHARED_INLINE struct step_split step_split_wide(double power)
{
    const int32_t most = F32_EXPONENT_BIAS - 1;
    uint64_t bits;

    memcpy(&bits, &power, sizeof(bits));

    int32_t half = ((int32_t)(bits << 1 >> (F64_MANTISSA_BITS + 1)) - F64_EXPONENT_BIAS) / 2;
    double inverse;

    half = half > -most ? half : -most;
    half = half < most ? half : most;
    bits = (uint64_t)(F64_EXPONENT_BIAS - 2 * half) << F64_MANTISSA_BITS;
    memcpy(&inverse, &bits, sizeof(inverse));

    struct step_split split = {
        (float)(power * inverse),
        step_float_of_bits((uint32_t)(half + F32_EXPONENT_BIAS) << F32_MANTISSA_BITS)};

    return split;
}

SHARED_INLINE double step_join_power(struct step_split split)
{
    return (double)split.power * ((double)split.unit * (double)split.unit);
}

SHARED_INLINE float step_power(float re, float im)
{
    return re * re + im * im;
}

SHARED_INLINE double step_power_wide(float re, float im)
{
    return (double)re * (double)re + (double)im * (double)im;
}
