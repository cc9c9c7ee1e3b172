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
};

/* A setting's value beside those of enum scale. No recipe holds it. */
#define SCALE_AUTO (SCALE_COMPLEX + 1)

struct scale_settings {
    uint32_t kind; /* enum scale, or SCALE_AUTO */
    double db_reference;
};

struct scale_step {
    enum scale kind;
    /* reference_log2 is also exponent + rest, which keeps float32's digits. */
    int32_t reference_exponent;
    float reference_rest;
    double reference_log2;
    double db_reference;
};

STEP_DECLARE(scale);

SHARED_INLINE float step_magnitude(float re, float im)
{
    struct step_split split = step_split_power(re, im);

    return sqrtf(split.power) * split.unit;
}

/* Written so that a NaN passes. */
SHARED_INLINE float step_floor_db(float db, bool silent)
{
    return ((db < STEP_DB_FLOOR) | silent) ? STEP_DB_FLOOR : db;
}

SHARED_INLINE float step_db(const struct scale_step *step, float re, float im)
{
    struct step_split split = step_split_power(re, im);
    int32_t exponent = (int32_t)(step_bits_of_float(split.unit) >> F32_MANTISSA_BITS) -
                       (F32_EXPONENT_BIAS + step->reference_exponent);
    float rest = (step_log2(split.power) - 2 * step->reference_rest) * (float)STEP_DB_PER_BIT;

    return step_floor_db((float)exponent * (float)(2 * STEP_DB_PER_BIT) + rest, split.power == 0);
}

/* The value of a normalised bin that is not averaged. Not for SCALE_COMPLEX, which is the bin. */
SHARED_INLINE float step_scale(enum scale scale, const struct scale_step *step, float re, float im)
{
    if (scale == SCALE_MAGNITUDE)
        return step_magnitude(re, im);
    return scale == SCALE_POWER ? step_power(re, im) : step_db(step, re, im);
}

/* The value of a bin of a run. In float64, so that it is the same wherever the run is finished. */
SHARED_INLINE float step_finish(enum scale scale, const struct scale_step *step, double power)
{
    if (scale == SCALE_MAGNITUDE)
        return (float)sqrt(power);
    if (scale == SCALE_POWER)
        return (float)power;

    double bits = step_log2_wide(power) - 2 * step->reference_log2;

    return step_floor_db((float)(bits * STEP_DB_PER_BIT), power == 0);
}
