/* Turns a bin, or a run's power, into a magnitude, a power or decibels. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

#define STEP_DB_FLOOR (-300.0F)
#define STEP_DB_PER_BIT 3.010299956639812 /* 10 log10(2) */

enum scale {
    SCALE_MAGNITUDE,
    SCALE_POWER,
    SCALE_DB,
    SCALE_COMPLEX,
    SCALE_PHASE,
};

/* A setting's value beside those of enum scale. No recipe holds it. */
#define SCALE_AUTO (SCALE_PHASE + 1)

struct scale_settings {
    uint32_t kind; /* enum scale, or SCALE_AUTO */
    double db_reference;
};

struct scale_step {
    enum scale kind;
    /* log2(db_reference) is exponent + rest, which keeps float32's digits. */
    int32_t reference_exponent;
    float reference_rest;
    double db_reference;
};

STEP_DECLARE(scale);

/* Written so that a NaN passes. */
SHARED_INLINE float step_floor_db(float db)
{
    return db < STEP_DB_FLOOR ? STEP_DB_FLOOR : db;
}

SHARED_INLINE int32_t step_exponent(float unit)
{
    return (int32_t)(step_bits_of_float(unit) >> F32_MANTISSA_BITS) - F32_EXPONENT_BIAS;
}

/* Of the power `near_one` * 2^bits, where `bits` is whole. */
SHARED_INLINE float step_decibels(const struct scale_step *step, float near_one, float bits)
{
    const float per_bit = (float)STEP_DB_PER_BIT;
    float rest = step_log2(near_one) * per_bit - 2 * step->reference_rest * per_bit;

    return step_floor_db(bits * per_bit + rest);
}

/* The power's unit over the reference's, in bits. */
SHARED_INLINE int32_t step_unit_bits(const struct scale_step *step, struct step_split split)
{
    return 2 * (step_exponent(split.unit) - step->reference_exponent);
}

/* The value of a normalised power. Not for SCALE_COMPLEX or SCALE_PHASE. */
SHARED_INLINE float step_scale_split(enum scale scale, const struct scale_step *step,
                                     struct step_split split)
{
    if (scale == SCALE_MAGNITUDE)
        return sqrtf(split.power) * split.unit;
    if (scale == SCALE_POWER)
        return split.power * split.unit * split.unit;

    /* From all but two bits of the exponent, a power of two that brings it between 1 and 16. */
    uint32_t inverse = (~step_bits_of_float(split.power) & 0x7e000000) | 0x01000000;
    /* From 2^23 up, the last bit of a float32 is worth 1, which spares a conversion. */
    const int32_t whole = 1 << F32_MANTISSA_BITS;
    float shift =
        step_float_of_bits(step_bits_of_float((float)whole) + (inverse >> F32_MANTISSA_BITS));

    return step_decibels(step, split.power * step_float_of_bits(inverse),
                         (float)(whole + F32_EXPONENT_BIAS + step_unit_bits(step, split)) - shift);
}

/* The value of a bin that is not averaged. */
SHARED_INLINE float step_scale(enum scale scale, const struct scale_step *step, float re, float im)
{
    return step_scale_split(scale, step, step_split_power(re, im));
}

SHARED_INLINE float step_magnitude(float re, float im)
{
    struct scale_step none = {SCALE_MAGNITUDE, 0, 0, 0};

    return step_scale(SCALE_MAGNITUDE, &none, re, im);
}

/* The value of a bin of a run. */
SHARED_INLINE float step_finish(enum scale scale, const struct scale_step *step, double power)
{
    return step_scale_split(scale, step, step_split_wide(power));
}

/* atan2(im, re), with no branch. 0 has the phase 0. */
SHARED_INLINE float step_phase(float re, float im)
{
    const float eighth_turn = 0.785398163F;
    const float tan_sixteenth_turn = 0.414213562F;
    float inverse = step_inverse_of_unit(step_split_power(re, im).unit);
    float x = fabsf(re) * inverse;
    float y = fabsf(im) * inverse;
    float low = y > x ? x : y;
    float high = y > x ? y : x;
    bool is_turned = low > tan_sixteenth_turn * high;
    float over = is_turned ? low + high : high;
    float z = (is_turned ? low - high : low) / (over == 0 ? 1 : over);
    float square = z * z;
    /* The series of atan; |z| is at most 0.415. */
    float tail = 1 / 9.0F - square * (1 / 11.0F - square * (1 / 13.0F - square * (1 / 15.0F)));
    float series = 1 / 3.0F - square * (1 / 5.0F - square * (1 / 7.0F - square * tail));
    float angle = z - z * square * series + (is_turned ? eighth_turn : 0);

    angle = y > x ? 2 * eighth_turn - angle : angle;
    angle = re < 0 ? 4 * eighth_turn - angle : angle;
    return im < 0 ? -angle : angle;
}
