/* A code or an offset as a sum of float32s, so that their difference is exact without float64. */
#pragma once

#include "common/steps/floats.h"
#include "cuda/kernels/shape.h"

#define LOW_BYTE 0xffU
#define MIDDLE_STEPS 32768 /* in a code, so that a low byte less a middle part is exact */
#define F64_SPARE_BITS 5   /* of its mantissa, beyond what two float32s hold */

struct level {
    float high;
    float middle;
    float low;
};

/* Of one selected channel: x = (code * 2^exponent - offset) * scale. Only f64 has an exponent. */
struct decoder {
    struct level offset[2]; /* of I and Q */
    float scale;
    int32_t exponent;
    float bias;       /* level_bias(). As a constant, it would cost an instruction for each code */
    uint32_t channel; /* in the input */
    uint32_t background; /* where its row of that table starts, in pairs of floats */
};

/* Whether one float32 holds every code. */
SHARED_INLINE bool level_is_single(const struct shape *shape)
{
    return shape_level_floats(shape) == 2;
}

/* The bits below a code, where it stands in the mantissa of its bias. They hold halves of codes. */
SHARED_INLINE uint32_t level_lift(const struct shape *shape)
{
    return shape_code_bits(shape) <= 8 ? 8 : 0;
}

/*
 * Added to every code and offset, so that a float32's low bits are the code, unconverted. Bytes and
 * signed codes gain from that only in a filter bank, which cuts them out of vectors.
 */
SHARED_INLINE float level_bias(const struct shape *shape)
{
    uint32_t bits = shape_code_bits(shape);
    bool is_signed = sample_type_is_signed((enum sample_type)shape->type);

    if (bits > SHORT_CODE_BITS || (!shape->bank.taps && (bits <= 8 || is_signed)))
        return 0;
    return (float)((1U << (F32_MANTISSA_BITS - level_lift(shape))) +
                   (is_signed ? 1U << 31 >> shape->right : 0));
}

/* A float64, by its two words, times 2^exponent. Outside float32's range it is 0, or NaN. */
SHARED_INLINE struct level level_of_f64(uint32_t upper, uint32_t lower, int32_t exponent)
{
    const uint32_t upper_bits = F64_MANTISSA_BITS - 32;
    const uint32_t taken = F32_MANTISSA_BITS - upper_bits; /* from `lower`, for `high` */
    const int32_t most = 2 * F32_EXPONENT_BIAS + 1;
    int32_t biased = (int32_t)(upper << 1 >> (upper_bits + 1)) + exponent - F64_EXPONENT_BIAS +
                     F32_EXPONENT_BIAS;

    biased = biased > 0 ? biased : 0;
    biased = biased < most ? biased : most;

    float unit = step_float_of_bits((upper & 1U << 31) | (uint32_t)biased << F32_MANTISSA_BITS |
                                    (biased == most));
    uint32_t mantissa = low_bits(upper, upper_bits) << taken | lower >> (32 - taken);
    const float last = 1.0F / (float)(UINT64_C(1) << F64_MANTISSA_BITS);
    struct level level = {
        step_float_of_bits(step_bits_of_float(1) | mantissa) * unit,
        (float)(int32_t)(low_bits(lower, 32 - taken) >> F64_SPARE_BITS << F64_SPARE_BITS) * last *
            unit,
        (float)(int32_t)low_bits(lower, F64_SPARE_BITS) * last * unit,
    };

    return level;
}

/* From what fetch_code() gave. Not for f64. */
SHARED_INLINE struct level level_of_code(const struct shape *shape, uint32_t raw, float bias)
{
    bool is_signed = sample_type_is_signed((enum sample_type)shape->type);
    uint32_t top = raw << shape->left;
    uint32_t code = is_signed ? (uint32_t)((int32_t)top >> shape->right) : top >> shape->right;
    struct level level = {(float)(int32_t)code, 0, 0};

    if (shape->type == SAMPLE_F32) {
        level.high = step_float_of_bits(raw);
    } else if (level_bias(shape) != 0) {
        level.high =
            step_float_of_bits(step_bits_of_float(bias) ^ top >> shape->right << level_lift(shape));
    } else if (!level_is_single(shape)) {
        level.high = is_signed ? (float)(int32_t)(code & ~LOW_BYTE) : (float)(code & ~LOW_BYTE);
        level.middle = (float)(int32_t)(code & LOW_BYTE);
    }
    return level;
}

/* An offset, cut where the codes are, so that like parts cancel. */
SHARED_INLINE struct level level_of_value(const struct shape *shape, double value)
{
    struct level level = {(float)(value + level_bias(shape)), 0, 0};
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    if (shape->type == SAMPLE_F64)
        return level_of_f64((uint32_t)(bits >> 32), (uint32_t)bits, 0);
    if (level_is_single(shape)) {
        value -= (double)level.high - level_bias(shape);
        level.middle = (float)value;
        level.low = (float)(value - (double)level.middle); /* counts only in a dither */
        return level;
    }
    level.high = (float)(floor(rint(value) / (LOW_BYTE + 1)) * (LOW_BYTE + 1));
    level.middle = (float)(rint((value - (double)level.high) * MIDDLE_STEPS) / MIDDLE_STEPS);
    level.low = (float)(value - (double)level.high - (double)level.middle);
    return level;
}

/* Without `has_fraction`, `offset` has no parts but those that a code has. */
SHARED_INLINE float level_less(const struct shape *shape, struct level code, struct level offset,
                               bool has_fraction)
{
    float difference = code.high - offset.high;

    if (level_is_single(shape))
        return has_fraction ? difference - offset.middle : difference;
    difference += code.middle - offset.middle;
    return has_fraction || shape->type == SAMPLE_F64 ? difference + (code.low - offset.low)
                                                     : difference;
}
