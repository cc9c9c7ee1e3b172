/* Decoding: picks channels, and turns their codes into x = (code - offset) * scale. */
#pragma once

#include "common/format/unpack.h"
#include "common/steps/floats.h"
#include "common/steps/step.h"

/* Of one selected channel, for I and Q alike. */
struct step_decoder {
    double offset;
    double scale;
    /* offset_high + offset_low is the offset to 48 bits, so that float32 can subtract it. */
    float offset_high;
    float offset_low;
    float narrow_scale;
    uint32_t left; /* a code is raw << left >> right */
    uint32_t right;
    uint32_t channel; /* in the input */
};

struct decode_settings {
    struct index_list channel; /* empty: all */
};

struct decode_step {
    uint32_t shift;
    uint32_t bits;         /* never 0 for an integer format */
    uint32_t swap_iq;      /* I (0) or Q (1) is stored as component ^ swap_iq */
    recipe_table decoders; /* struct step_decoder[frame_stage.channels] */
};

STEP_DECLARE(decode);

struct input_settings;
struct step_decoder input_decoder(const struct input_settings *input, uint32_t channel);

/* For a code that float32 holds exactly. */
SHARED_INLINE float step_level(const struct step_decoder *decoder, float code)
{
    return (code - decoder->offset_high - decoder->offset_low) * decoder->narrow_scale;
}

/* For a code that it may not hold: the offset has to go before the rounding. */
SHARED_INLINE float step_level_wide(const struct step_decoder *decoder, double code)
{
    return (float)((code - decoder->offset) * decoder->scale);
}

/* From what fetch_code() gave to x. */
SHARED_INLINE float step_decode(enum sample_type type, const struct step_decoder *decoder,
                                uint32_t raw)
{
    uint32_t top = raw << decoder->left;

    if (type == SAMPLE_F32)
        return step_level(decoder, step_float_of_bits(raw));
    if (type == SAMPLE_U32)
        return step_level_wide(decoder, (double)(top >> decoder->right));
    if (type == SAMPLE_S32)
        return step_level_wide(decoder, (double)((int32_t)top >> decoder->right));
    if (sample_type_is_signed(type))
        return step_level(decoder, (float)((int32_t)top >> decoder->right));
    return step_level(decoder, (float)(int32_t)(top >> decoder->right));
}

/* Fetches and decodes a code of any type, f64 too. */
SHARED_INLINE float step_sample(enum sample_type type, bool big_endian,
                                const struct step_decoder *decoder, const void *data,
                                uint64_t line_bit, uint64_t index)
{
    if (type == SAMPLE_F64)
        return step_level_wide(decoder, fetch_code_f64(big_endian, data, line_bit, index));
    return step_decode(type, decoder, fetch_code(type, big_endian, data, line_bit, index));
}
