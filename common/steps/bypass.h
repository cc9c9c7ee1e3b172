/*
 * `transform = none`: a line's samples are bins already. Back ends find a complex window of ones
 * and a complex transform as long as the line. In place of that transform, X[k] is bypass_bin() of
 * the line's sample k.
 */
#pragma once

#include "common/steps/scale.h"

#define BYPASS_MOST_DB 1500.0F /* past float32's range, whatever the reference */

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
    const float nepers_per_db = 0.115129255F; /* ln(10) / 20 */

    if (scale != SCALE_DB)
        return scale == SCALE_POWER ? sqrtf(sample) : sample;

    /* Written so that a NaN passes. */
    sample = sample < -BYPASS_MOST_DB ? -BYPASS_MOST_DB : sample;
    sample = sample > BYPASS_MOST_DB ? BYPASS_MOST_DB : sample;

    /* With no call, so that it vectorises. The low bits of `rounded` count the octaves. */
    const float whole = 3 << (F32_MANTISSA_BITS - 1);
    float rounded = sample * per_db + whole;
    float octaves = rounded - whole;
    uint32_t exponents =
        step_bits_of_float(rounded) - step_bits_of_float(whole) + 2 * F32_EXPONENT_BIAS;

    return step_small_exp((sample - octaves * high - octaves * low) * nepers_per_db) *
           step->db_reference * step_float_of_bits(exponents / 2 << F32_MANTISSA_BITS) *
           step_float_of_bits((exponents - exponents / 2) << F32_MANTISSA_BITS);
}
