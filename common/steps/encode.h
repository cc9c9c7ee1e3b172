/* Stores each value as a float, or maps a range of values to u8 or u16. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

enum output {
    OUTPUT_F32,
    OUTPUT_U16,
    OUTPUT_U8,
};

struct encode_settings {
    enum output type;
    struct span range;
};

struct encode_step {
    double range_low;
    double range_high;
    float low;
    float factor;
    float top; /* the output type's maximum */
};

STEP_DECLARE(encode);

/* A value as a u8 or u16 code: clamped, halves rounded to even, NaN as 0. */
SHARED_INLINE uint32_t step_encode(const struct encode_step *step, float value)
{
    float code = (value - step->low) * step->factor;

    code = code > 0 ? code : 0;
    code = code < step->top ? code : step->top;
    /* From 2^23 up, the last bit of a float32 is worth 1. */
    return step_bits_of_float(code + (float)(1 << F32_MANTISSA_BITS)) & UINT16_MAX;
}

/* Stores value number `index` of a line of `type`. */
SHARED_INLINE void encode_store(enum sample_type type, const struct encode_step *step, void *line,
                                uint64_t index, float value)
{
    if (type == SAMPLE_F32)
        ((float *)line)[index] = value;
    else if (type == SAMPLE_U16)
        ((uint16_t *)line)[index] = (uint16_t)step_encode(step, value);
    else
        ((uint8_t *)line)[index] = (uint8_t)step_encode(step, value);
}
