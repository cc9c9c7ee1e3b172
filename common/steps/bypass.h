/*
 * `transform = none`: a line's samples are bins already. Back ends find a complex window of ones
 * and a complex transform as long as the line. In place of that transform, X[k] is bypass_bin() of
 * the line's sample k.
 */
#pragma once

#include "common/steps/scale.h"

enum transform_kind {
    TRANSFORM_FFT,
    TRANSFORM_NONE,
};

struct bypass_settings {
    enum transform_kind kind;
};

struct bypass_step {
    enum scale scale; /* of the samples. Unless that is power or dB, they are X as they are */
    float db_reference;
};

STEP_DECLARE(bypass);

/* The real part of X, from that of the sample. The imaginary part stays. */
SHARED_INLINE float bypass_bin(enum scale scale, const struct bypass_step *step, float sample)
{
    /* An octave of magnitude in dB, in two parts, so that a multiple of the first is exact. */
    const float high = 6.03125F;
    const float low = (float)(2 * STEP_DB_PER_BIT - 6.03125);
    const float per_db = (float)(0.5 / STEP_DB_PER_BIT);

    if (scale != SCALE_DB)
        return scale == SCALE_POWER ? sqrtf(sample) : sample;

    /* Written so that a NaN passes. */
    sample = sample < 4 * STEP_DB_FLOOR ? 4 * STEP_DB_FLOOR : sample;

    float octaves = rintf(fminf(sample, -4 * STEP_DB_FLOOR) * per_db);
    float half = floorf(octaves / 2);

    return exp2f((sample - octaves * high - octaves * low) * per_db) * step->db_reference *
           exp2f(half) * exp2f(octaves - half);
}
