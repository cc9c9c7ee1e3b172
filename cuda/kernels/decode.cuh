/* From a line's bytes to its samples, less an offset that takes any constant with it. */
#pragma once

#include "common/steps/dither.h"
#include "cuda/kernels/lines.cuh"
#include "cuda/kernels/twofold.cuh"

#define CODE_BITS shape_code_bits(&SHAPE)
#define COMPONENTS shape_components(&SHAPE)
#define PLACE_BITS shape_place_bits(&SHAPE)
#define TYPE ((sample_type)SHAPE.type)
#define MOST_SCATTERED 8U
#define WHOLE_WORD_CODES 16 /* fill whole words and groups, in every format */

DEVICE_INLINE decoder decoder_of(const launch &tile, uint32_t channel)
{
    return SHAPE.one_channel ? tile.decoder : tile.decoders[tile.first_channel + channel];
}

/* Where a thread's first code of a line lies. The others are at constant distances. */
struct reader {
    const char *bytes; /* aligned like a code, or else like a word */
    uint32_t bit;
    uint32_t code; /* counted from there */
    int32_t exponent;
    float bias;
    bool is_staged; /* in shared memory */
};

/* Whether one load can take so many bits, wherever a line starts. */
DEVICE_INLINE bool is_aligned(uint32_t bits)
{
    return SHAPE.group_codes == 1 && bits % 8 == 0 && SHAPE.alignment % bits == 0;
}

/* Of the group that holds a sample of a channel, as a bit address; and the place in that group. */
DEVICE_INLINE uint64_t group_bit(const launch &tile, const source &from, uint32_t channel,
                                 uint32_t sample, uint32_t &in_group)
{
    uint64_t index =
        (uint64_t)(from.sample + sample) * SHAPE.interleaved +
        (uint64_t)channel * (SHAPE.interleaved > 1 ? 1 : tile.recipe.contract.input.samples);
    uint64_t code = index * COMPONENTS;

    in_group = (uint32_t)code % SHAPE.group_codes;
    return from.line_bit + (code - in_group) * CODE_BITS;
}

/* `bit` counts from `base`, which is aligned to a word. */
template <typename Bit>
DEVICE_INLINE reader reader_from(const char *base, Bit bit, uint32_t code, const decoder &how,
                                 bool is_staged)
{
    if (is_aligned(CODE_BITS))
        return {base + bit / 8, 0, 0, how.exponent, how.bias, is_staged};
    return {base + bit / 32 * sizeof(uint32_t),
            (uint32_t)bit % 32,
            code,
            how.exponent,
            how.bias,
            is_staged};
}

DEVICE_INLINE reader reader_at(const launch &tile, const source &from, const decoder &how,
                               uint32_t sample)
{
    uint32_t code;
    uint64_t bit = group_bit(tile, from, how.channel, sample, code);

    return reader_from((const char *)(bit / 32 * sizeof(uint32_t)), (uint32_t)bit % 32, code, how,
                       false);
}

/* Code `index` after bit `bit` of `words`. */
DEVICE_INLINE level level_in(const reader &from, const void *words, uint32_t bit, uint32_t index)
{
    if (TYPE != SAMPLE_F64)
        return level_of_code(&SHAPE, fetch_code(TYPE, SHAPE.big_endian, words, bit, index),
                             from.bias);

    uint32_t first = fetch_code(SAMPLE_U32, SHAPE.big_endian, words, bit, 2 * index);
    uint32_t second = fetch_code(SAMPLE_U32, SHAPE.big_endian, words, bit, 2 * index + 1);

    return SHAPE.big_endian ? level_of_f64(first, second, from.exponent)
                            : level_of_f64(second, first, from.exponent);
}

template <typename Unit> DEVICE_INLINE Unit load_unit(const reader &from, uint64_t code)
{
    const Unit *address = (const Unit *)(from.bytes + code * CODE_BITS / 8);

    return from.is_staged ? *address : __ldg(address);
}

/* So many aligned bits, at the bottom of a vector. */
DEVICE_INLINE uint4 load_aligned(const reader &from, uint64_t code, uint32_t bits)
{
    if (bits == 8 * sizeof(uint4))
        return load_unit<uint4>(from, code);
    if (bits == 8 * sizeof(uint2)) {
        uint2 words = load_unit<uint2>(from, code);

        return {words.x, words.y, 0, 0};
    }
    if (bits == 8 * sizeof(uint32_t))
        return {load_unit<uint32_t>(from, code), 0, 0, 0};
    return {bits == 8 ? (uint32_t)load_unit<uint8_t>(from, code) : load_unit<uint16_t>(from, code),
            0, 0, 0};
}

DEVICE_INLINE level read_code(const reader &from, uint64_t code)
{
    if (is_aligned(CODE_BITS)) {
        uint4 words = load_aligned(from, code, CODE_BITS);

        return level_in(from, &words, 0, 0);
    }
    return level_in(from, from.bytes + code / WHOLE_WORD_CODES * WHOLE_WORD_CODES * CODE_BITS / 8,
                    from.bit, from.code + (uint32_t)(code % WHOLE_WORD_CODES));
}

struct levels {
    level x, y;
};

/*
 * Of cs16iiqq. A reader may stand at the second sample of a group, and then those an odd count
 * further on are in the next group. Either way, the distance is a constant from one of two places.
 */
DEVICE_INLINE levels read_iiqq(const reader &from, uint64_t code)
{
    const uint32_t group = SHAPE.group_codes;
    reader at = from;

    at.bytes += from.bit / 8 + (code % group ? 2 + 3 * from.code : from.code);

    uint32_t i = load_unit<uint16_t>(at, code / group * group);
    uint32_t q = load_unit<uint16_t>(at, code / group * group + 2);

    return {level_of_code(&SHAPE, i, from.bias), level_of_code(&SHAPE, q, from.bias)};
}

DEVICE_INLINE levels read_stored(const reader &from, uint32_t samples, bool are_pairs,
                                 bool wants_next)
{
    const uint64_t code = (uint64_t)samples * SHAPE.interleaved * COMPONENTS;
    const bool adjoin = SHAPE.is_complex || (are_pairs && SHAPE.interleaved == 1);
    const bool share_word = CODE_BITS % 8 && SHAPE.group_codes <= 2 && SHAPE.starts_whole;
    uint4 words = {};

    if (TYPE == SAMPLE_S16_IIQQ && SHAPE.alignment % CODE_BITS == 0)
        return read_iiqq(from, code);
    if (adjoin && is_aligned(2 * CODE_BITS)) {
        words = load_aligned(from, code, 2 * CODE_BITS);
    } else if (adjoin && share_word) {
        words.x = load_bits(from.bytes + code * CODE_BITS / 32 * sizeof(uint32_t),
                            from.bit + (uint32_t)(code * CODE_BITS % 32), 2 * CODE_BITS);
    } else {
        levels each = {read_code(from, code), {}};

        if (SHAPE.is_complex || wants_next)
            each.y = read_code(from, code + (SHAPE.is_complex ? 1 : SHAPE.interleaved));
        return each;
    }
    return {level_in(from, &words, 0, 0), level_in(from, &words, 0, 1)};
}

/*
 * The sample that lies so many after the reader's, and where `wants_next`, a real format's next
 * one. `are_pairs` promises that both the reader and `samples` then stand at an even one.
 */
DEVICE_INLINE levels read_sample(const reader &from, uint32_t samples, bool are_pairs,
                                 bool wants_next)
{
    levels stored = read_stored(from, samples, are_pairs, wants_next);

    return SHAPE.swap_iq ? levels{stored.y, stored.x} : stored;
}

/* One sample of a line, wherever it lies, as in a window that spans frames. */
DEVICE_INLINE levels read_scattered(const launch &tile, const decoder &how, uint32_t line,
                                    uint32_t sample)
{
    return read_sample(reader_at(tile, source_of(tile, line, sample), how, 0), 0, false, false);
}

/*
 * The same for so many samples, at most MOST_SCATTERED, of a line that begins at `start`. All are
 * found before any is read, so that the loads are under way together.
 */
DEVICE_INLINE void read_many_scattered(const launch &tile, const decoder &how, uint32_t line,
                                       const source &start, const uint32_t *samples, uint32_t count,
                                       bool are_pairs, levels *found)
{
    const uint32_t width = are_pairs && !SHAPE.is_complex ? 2 : 1;
    reader readers[MOST_SCATTERED][2];

#pragma unroll
    for (uint32_t k = 0; k < count * width; k++) {
        const uint32_t sample = min(samples[k / width] + k % width, SHAPE.length - 1);

        readers[k / width][k % width] =
            reader_at(tile, source_after(tile, line, start, sample), how, 0);
    }
#pragma unroll
    for (uint32_t k = 0; k < count; k++) {
        found[k] = read_sample(readers[k][0], 0, false, false);
        if (width > 1)
            found[k].y = read_sample(readers[k][1], 0, false, false).x;
    }
}

/* Sums of such codes are exact in float32 without an offset. */
DEVICE_INLINE bool has_short_codes()
{
    return CODE_BITS <= SHORT_CODE_BITS;
}

DEVICE_INLINE levels zero_codes()
{
    const level zero = {level_bias(&SHAPE), 0, 0};

    return {zero, zero};
}

DEVICE_INLINE level median(level a, level b, level c)
{
    float to_b = level_less(&SHAPE, b, a, false);
    float to_c = level_less(&SHAPE, c, a, false);
    bool is_b = fabsf(to_b) < fabsf(to_c);
    auto pick = [&](float of_a, float of_b, float of_c) {
        return (to_b < 0) != (to_c < 0) ? of_a : is_b ? of_b : of_c;
    };

    return {pick(a.high, b.high, c.high), pick(a.middle, b.middle, c.middle),
            pick(a.low, b.low, c.low)};
}

/* What a line's codes lose before they are rounded to float32. */
struct offsets {
    levels line;
    const float *columns; /* under frame-mean, one for each code instead */
    float scale;
};

/*
 * Before a mean is taken off, any code near it will do. That is the median of three, so that no
 * spike or header word becomes it. `read(sample)` gives a sample of the line.
 */
template <typename Read>
DEVICE_INLINE offsets offsets_of(const launch &tile, const decoder &how, uint32_t line,
                                 uint32_t channel, Read read)
{
    offsets found = {{how.offset[0], how.offset[SHAPE.is_complex]}, nullptr, how.scale};

    if (SHAPE.is_filtered)
        return {zero_codes(), nullptr, 1};
    if (SHAPE.background == BACKGROUND_FRAME_MEAN)
        found.columns = tile.background + frame_row(tile, line, channel) * 2 * shape_pairs(&SHAPE) *
                                              shape_level_floats(&SHAPE);
    if (!shape_has_means(&SHAPE))
        return found;
    if (has_short_codes())
        return {zero_codes(), nullptr, how.scale};

    levels a = read(SHAPE.length / 3);
    levels b = read(SHAPE.length / 2);
    levels c = read(SHAPE.length * 5 / 7);

    found.line.x = median(a.x, b.x, c.x);
    found.line.y = SHAPE.is_complex ? median(a.y, b.y, c.y) : found.line.x;
    return found;
}

/* Codes `index` and, where `are_two`, the next, of a frame's mean line. */
DEVICE_INLINE levels column_levels(const float *columns, uint32_t index, bool are_two)
{
    auto wide = [&](uint32_t at) {
        float4 parts = __ldg((const float4 *)columns + at);

        return level{parts.x, parts.y, parts.z};
    };

    if (!level_is_single(&SHAPE))
        return {wide(index), are_two ? wide(index + 1) : level{}};
    if (!are_two) {
        float2 parts = __ldg((const float2 *)columns + index);

        return {{parts.x, parts.y, 0}, {}};
    }

    float4 parts = __ldg((const float4 *)((const float2 *)columns + index));

    return {{parts.x, parts.y, 0}, {parts.z, parts.w, 0}};
}

/* The one rounding of a sample, or of a pair of them, where the shape `dithers`. */
DEVICE_INLINE float2 dithered(twofold exact, float scale, uint32_t sample)
{
    auto round = [&](float high, float low, bool is_second) {
        return fmaf(
            high, scale,
            fmaf(dither_unit(high * scale), dither_of_pair(sample, is_second), low * scale));
    };

    /* Or a fused kernel would keep every dither from line to line, and run out of registers. */
    if (SHAPE.fused.passes && SHAPE.fused.stage == STAGE_WHOLE)
        sample = fresh(sample);
    return make_float2(round(exact.high.x, exact.low.x, false),
                       round(exact.high.y, exact.low.y, true));
}

DEVICE_INLINE twofold exact_difference(const levels &a, const levels &b)
{
    twofold lows = {make_float2(a.x.high, a.y.high),
                    make_float2(a.x.low - b.x.low, a.y.low - b.y.low)};

    return lows + make_float2(-b.x.high, -b.y.high) +
           make_float2(a.x.middle - b.x.middle, a.y.middle - b.y.middle);
}

/* Whether less_offsets() gives finished samples. */
DEVICE_INLINE bool dithers_codes()
{
    return SHAPE.dithers && !shape_has_means(&SHAPE);
}

/* For what read_sample() gave at `sample`. No product, so every way to it gives the same bits. */
DEVICE_INLINE float2 less_offsets(const offsets &all, const levels &codes, uint32_t sample,
                                  bool are_pairs)
{
    const bool by_column = SHAPE.background == BACKGROUND_FRAME_MEAN;
    const bool has_fraction = by_column || SHAPE.has_fraction;
    levels offset =
        by_column ? column_levels(all.columns, sample * COMPONENTS, are_pairs || SHAPE.is_complex)
                  : all.line;

    if (dithers_codes())
        return dithered(exact_difference(codes, offset), all.scale, sample);
    return make_float2(level_less(&SHAPE, codes.x, offset.x, has_fraction),
                       level_less(&SHAPE, codes.y, offset.y, has_fraction));
}

/* Floats are scaled before their mean is taken, lest it overflow. Integers after, to stay exact. */
DEVICE_INLINE float2 scaled(const decoder &how, float2 value, bool is_before_mean)
{
    if (!SHAPE.scales || dithers_codes() || is_before_mean != shape_is_float(&SHAPE))
        return value;
    /* A bare product may be fused with one of the sums that follow, and not with another. */
    return SHAPE.dithers ? multiply_add(value, how.scale, make_float2(0, 0)) : value * how.scale;
}

/* A mean in two parts, of which the first can be subtracted without rounding. */
struct mean {
    float2 most;
    float2 rest;
};

DEVICE_INLINE float2 coarse(float2 value)
{
    const uint32_t top_bits = 0xffff0000U;
    const float steps = 128; /* in a code: as many as a difference of short ones has room for */
    auto cut = [&](float one) {
        if (SHAPE.dithers && has_short_codes())
            return rintf(one * steps) / steps;
        return shape_is_float(&SHAPE) || SHAPE.dithers
                   ? step_float_of_bits(step_bits_of_float(one) & top_bits)
                   : rintf(one);
    };

    return make_float2(cut(value.x), cut(value.y));
}

/* Finishes a sample that less_offsets() gave, and that was scaled if it is a float. */
DEVICE_INLINE float2 less_mean(const decoder &how, float2 value, const mean &level, uint32_t sample)
{
    if (!SHAPE.dithers || dithers_codes())
        return scaled(how, value - level.most - level.rest, false);

    twofold exact = has_short_codes() ? twofold{value - level.most, level.rest * -1}
                                      : twofold{value, level.rest * -1} + level.most * -1;

    return dithered(exact, shape_is_float(&SHAPE) ? 1 : how.scale, sample);
}

/*
 * What the lines of a filter bank have in common of a sample. Without a background it is finished,
 * and under line-mean it is the short code. That loses `most` of a line's mean with no rounding.
 */
DEVICE_INLINE float2 common_sample(const decoder &how, const levels &stored, uint32_t sample)
{
    const offsets all = {{how.offset[0], how.offset[SHAPE.is_complex]}, nullptr, how.scale};

    if (SHAPE.background == BACKGROUND_LINE_MEAN)
        return less_offsets({zero_codes(), nullptr, how.scale}, stored, sample, false);
    return less_mean(how, scaled(how, less_offsets(all, stored, sample, false), true), {}, sample);
}

/* Finishes a weighted sum of such differences, whose weights sum to `weight`. */
DEVICE_INLINE float2 less_rest(const decoder &how, float2 sum, float weight, const mean &level)
{
    sum = multiply_add(level.rest, -weight, sum);
    return SHAPE.scales ? sum * how.scale : sum;
}

/* A real line's sum or mean is in x, and stands for both samples of a pair. */
DEVICE_INLINE float2 for_pair(float2 value)
{
    return SHAPE.is_complex ? value : make_float2(value.x, value.x);
}

/* The floats of a table, or of a line, at a sample. */
template <typename Load>
DEVICE_INLINE float2 floats_at(const float *line, uint32_t sample, bool are_pairs, Load load)
{
    if (are_pairs || SHAPE.is_complex)
        return load((const float2 *)(line + sample * COMPONENTS));
    return make_float2(load(line + sample), 0);
}

DEVICE_INLINE float2 sample_at(const float *line, uint32_t sample, bool are_pairs = false)
{
    return floats_at(line, sample, are_pairs, [](auto *address) { return *address; });
}

DEVICE_INLINE float2 background_at(const launch &tile, const decoder &how, uint32_t sample,
                                   bool are_pairs)
{
    return floats_at(tile.background + (SHAPE.one_channel ? 0 : (size_t)2 * how.background), sample,
                     are_pairs, [](auto *address) { return __ldg(address); });
}
