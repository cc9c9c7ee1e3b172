/*
 * The per-sample steps of the chain, written once for host and device code.
 *
 * Make a step_decoder for each channel and one step_encoder when planning; both are plain data.
 *   a sample:             step_sample(), or step_fetch() and step_decode()
 *   a bin:                times step_bin_gain(), then step_scale(), then step_encode()
 *   a bin of an average:  times step_bin_gain(), then step_power_wide() and step_accumulate();
 *                         at the run's end step_finish(), then step_encode()
 */
#pragma once

#include "common/recipe/recipe.h"
#include "common/recipe/steps_fetch.h"
#include "common/recipe/steps_math.h"

#define STEP_DB_FLOOR (-300.0F)
#define STEP_DB_PER_BIT 3.010299956639812 /* 10 log10(2) */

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

/* For channel `selected` of the output. */
SHARED_INLINE struct step_decoder step_decoder_of(const struct recipe *recipe, uint32_t selected)
{
    const struct recipe_channel *channel =
        (const struct recipe_channel *)recipe_at(recipe, recipe->channels) + selected;
    enum sample_type type = recipe->input.format.type;
    struct step_decoder decoder;

    decoder.offset = channel->offset;
    decoder.scale = channel->scale;
    decoder.offset_high = (float)channel->offset;
    decoder.offset_low = (float)(channel->offset - (double)decoder.offset_high);
    decoder.narrow_scale = (float)channel->scale;
    decoder.left = 0;
    decoder.right = 0;
    decoder.channel = channel->index;
    if (type != SAMPLE_F32 && type != SAMPLE_F64) {
        uint32_t bits = (uint32_t)min_u64(recipe->bits, step_type_bits(type) - recipe->shift);

        decoder.right = 32 - bits;
        decoder.left = decoder.right - recipe->shift;
    }
    return decoder;
}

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

/* From what step_fetch() gave to x. */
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
    if (step_type_is_signed(type))
        return step_level(decoder, (float)((int32_t)top >> decoder->right));
    return step_level(decoder, (float)(int32_t)(top >> decoder->right));
}

/* Fetches and decodes a code of any type, f64 too. */
SHARED_INLINE float step_sample(enum sample_type type, bool big_endian,
                                const struct step_decoder *decoder, const void *data,
                                uint64_t line_bit, uint64_t index)
{
    if (type == SAMPLE_F64)
        return step_level_wide(decoder, step_fetch_f64(big_endian, data, line_bit, index));
    return step_decode(type, decoder, step_fetch(type, big_endian, data, line_bit, index));
}

/* The k of the X[k] that is kept bin `bin`. */
SHARED_INLINE uint32_t step_bin_index(const struct recipe *recipe, uint32_t bin)
{
    uint32_t index = recipe->first_bin + bin;

    return index < recipe->fft_size ? index : index - recipe->fft_size;
}

/* What X[index] is multiplied by, after the fixed pattern is subtracted. */
SHARED_INLINE float step_bin_gain(const struct recipe *recipe, uint32_t index)
{
    return index == 0 || 2 * index == recipe->fft_size ? recipe->edge_gain : recipe->bin_gain;
}

struct step_encoder {
    /* log2(db_reference) is reference_exponent + reference_rest, which keeps float32's digits. */
    int32_t reference_exponent;
    float reference_rest;
    double reference_log2;
    float low;
    float factor;
    float top; /* the output type's maximum */
};

SHARED_INLINE struct step_encoder step_encoder_of(const struct recipe *recipe)
{
    enum sample_type type = recipe->output.format.type;
    struct step_encoder encoder;

    encoder.reference_log2 = recipe->scale == SCALE_DB ? log2(recipe->db_reference) : 0;
    encoder.reference_exponent = (int32_t)encoder.reference_log2;
    encoder.reference_rest = (float)(encoder.reference_log2 - encoder.reference_exponent);
    encoder.top = type == SAMPLE_U8 ? (float)UINT8_MAX : (float)UINT16_MAX;
    encoder.low = 0;
    encoder.factor = 0;
    if (type != SAMPLE_F32) {
        encoder.low = (float)recipe->range_low;
        encoder.factor = (float)((double)encoder.top / (recipe->range_high - recipe->range_low));
    }
    return encoder;
}

SHARED_INLINE float step_power(float re, float im)
{
    return re * re + im * im;
}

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

SHARED_INLINE float step_db(const struct step_encoder *encoder, float re, float im)
{
    struct step_split split = step_split_power(re, im);
    int32_t exponent = (int32_t)(step_bits_of_float(split.unit) >> F32_MANTISSA_BITS) -
                       (F32_EXPONENT_BIAS + encoder->reference_exponent);
    float rest = (step_log2(split.power) - 2 * encoder->reference_rest) * (float)STEP_DB_PER_BIT;

    return step_floor_db((float)exponent * (float)(2 * STEP_DB_PER_BIT) + rest, split.power == 0);
}

/* The value of a normalised bin that is not averaged. Not for SCALE_COMPLEX, which is the bin. */
SHARED_INLINE float step_scale(enum scale scale, const struct step_encoder *encoder, float re,
                               float im)
{
    if (scale == SCALE_MAGNITUDE)
        return step_magnitude(re, im);
    return scale == SCALE_POWER ? step_power(re, im) : step_db(encoder, re, im);
}

SHARED_INLINE double step_power_wide(float re, float im)
{
    return (double)re * (double)re + (double)im * (double)im;
}

/*
 * For min-variance: takes a run of `lines` lines, by its sums in one bin, as the pattern if it
 * varies less than `*least`, the least variance of the runs before it. A run with a NaN or an
 * infinity is never taken, and the pattern is NaN until one is.
 */
SHARED_INLINE void step_choose_run(double sum_re, double sum_im, double sum_power, double lines,
                                   bool is_first, double *least, float *pattern_re,
                                   float *pattern_im)
{
    double re = sum_re / lines;
    double im = sum_im / lines;
    double variance = sum_power / lines - (re * re + im * im);

    if (is_first) {
        *least = (double)INFINITY;
        *pattern_re = *pattern_im = NAN;
    }
    if (variance < *least) {
        *least = variance;
        *pattern_re = (float)re;
        *pattern_im = (float)im;
    }
}

/* Joins a power, or another sum, to a run's sum, which starts at 0. A NaN in either stays. */
SHARED_INLINE double step_accumulate(enum average_mode mode, double sum, double more)
{
    if (mode == AVERAGE_MEAN)
        return sum + more;
    return ((more > sum) | (more != more)) ? more : sum;
}

/* What step_finish() takes for a run of `count` lines. */
SHARED_INLINE double step_run_weight(enum average_mode mode, uint64_t count)
{
    return mode == AVERAGE_MEAN ? 1 / (double)count : 1;
}

/* The value of a bin of a run. In float64, so that it is the same wherever the run is finished. */
SHARED_INLINE float step_finish(enum scale scale, const struct step_encoder *encoder, double sum,
                                double weight)
{
    double power = sum * weight;

    if (scale == SCALE_MAGNITUDE)
        return (float)sqrt(power);
    if (scale == SCALE_POWER)
        return (float)power;

    double bits = step_log2_wide(power) - 2 * encoder->reference_log2;

    return step_floor_db((float)(bits * STEP_DB_PER_BIT), power == 0);
}

/* A value as a u8 or u16 code: clamped, halves rounded to even, NaN as 0. */
SHARED_INLINE uint32_t step_encode(const struct step_encoder *encoder, float value)
{
    float code = (value - encoder->low) * encoder->factor;

    code = code > 0 ? code : 0;
    code = code < encoder->top ? code : encoder->top;
    /* From 2^23 up, the last bit of a float32 is worth 1. */
    return step_bits_of_float(code + (float)(1 << F32_MANTISSA_BITS)) & UINT16_MAX;
}
