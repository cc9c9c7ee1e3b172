/* Finds the samples of a tile's lines, and the places of their results. */
#pragma once

#include "cuda/kernels/complex.cuh"

DEVICE_INLINE stretch stretch_of(const stretches &all, uint64_t line)
{
    if (all.count == 1)
        return all.only;

    uint32_t low = 0;
    uint32_t high = all.count - 1;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (line < all.table[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return all.table[low];
}

/* A sample of the joined inputs. */
struct position {
    uint64_t line;
    uint32_t sample;
};

/* Of sample `index` of the tile's line `line`. */
DEVICE_INLINE position position_of(const launch &tile, uint32_t line, uint32_t index)
{
    const recipe &chain = tile.recipe;
    const frame_region &kept = chain.contract.kept;

    if (!chain.contract.continuous)
        return {tile.first_line + line, kept.first_sample + index};

    uint64_t sample = tile.start + (tile.first_line + line) * chain.contract.hop + index;

    return {sample / kept.samples, kept.first_sample + (uint32_t)(sample % kept.samples)};
}

/* Where a line of the tile starts in the input. */
struct source {
    uint64_t line_bit; /* of the input's line that holds its first sample */
    uint32_t sample;
    bool together; /* its samples are evenly spaced in memory */
};

DEVICE_INLINE source source_of(const launch &tile, uint32_t line)
{
    const recipe &chain = tile.recipe;
    position first = position_of(tile, line, 0);
    stretch around = stretch_of(tile.input, first.line);
    uint64_t lines = tile.dense ? around.end - first.line : 1;

    return {around.origin + first.line * chain.contract.input.line_bits, first.sample,
            !chain.contract.continuous ||
                (uint64_t)first.sample + chain.contract.length <=
                    chain.contract.kept.first_sample + lines * chain.contract.kept.samples};
}

template <sample_type TYPE> struct constant_type {
    static constexpr sample_type VALUE = TYPE;
};

/* Calls `body` with the input's type as a constant, so that its loops have no branch on it. */
template <typename Body> DEVICE_INLINE void with_sample_type(const launch &tile, Body body)
{
#define TYPE_CASE(type)                                                                            \
    case type:                                                                                     \
        return body(constant_type<type>())

    switch (tile.recipe.contract.input.format.type) {
        TYPE_CASE(SAMPLE_U8);
        TYPE_CASE(SAMPLE_S8);
        TYPE_CASE(SAMPLE_U16);
        TYPE_CASE(SAMPLE_S16);
        TYPE_CASE(SAMPLE_S24);
        TYPE_CASE(SAMPLE_S32);
        TYPE_CASE(SAMPLE_U32);
        TYPE_CASE(SAMPLE_F32);
        TYPE_CASE(SAMPLE_F64);
        TYPE_CASE(SAMPLE_MONO10P);
        TYPE_CASE(SAMPLE_MONO12P);
        TYPE_CASE(SAMPLE_MONO14P);
        TYPE_CASE(SAMPLE_MONO10PACKED);
        TYPE_CASE(SAMPLE_MONO12PACKED);
        TYPE_CASE(SAMPLE_RAW10);
        TYPE_CASE(SAMPLE_RAW12);
        TYPE_CASE(SAMPLE_RAW14);
        TYPE_CASE(SAMPLE_MSB12);
    }
#undef TYPE_CASE
}

template <sample_type TYPE> DEVICE_INLINE bool is_big_endian(const launch &tile)
{
    return TYPE >= SAMPLE_U16 && TYPE <= SAMPLE_F64 && tile.recipe.contract.input.format.big_endian;
}

/* The start of the vector that holds a bit. */
DEVICE_INLINE const uint4 *vector_around(uint64_t bit)
{
    return (const uint4 *)(bit / (8 * VECTOR_BYTES) * VECTOR_BYTES);
}

DEVICE_INLINE uint32_t bit_in_vector(uint64_t bit)
{
    return (uint32_t)bit % (8 * VECTOR_BYTES);
}

/* Float `index` of a decoded line: in a complex one, I and Q count in turn. */
DEVICE_INLINE float decode_scattered(const launch &tile, const step_decoder &decoder, uint32_t line,
                                     uint32_t index)
{
    const geometry &input = tile.recipe.contract.input;
    uint32_t is_complex = input.format.is_complex;
    position at = position_of(tile, line, index >> is_complex);
    uint64_t bit = stretch_of(tile.input, at.line).origin + at.line * input.line_bits;
    uint64_t code = code_index(&input, decoder.channel, at.sample) + (index & is_complex);

    return step_sample(input.format.type, input.format.big_endian, &decoder, vector_around(bit),
                       bit_in_vector(bit), code);
}

/* Where one channel of the tile's output line `line` goes. */
DEVICE_INLINE char *output_of(const launch &tile, uint32_t line, uint32_t channel)
{
    const geometry &output = tile.recipe.contract.output;
    uint64_t joined = tile.first_output + line;
    uint64_t bit = stretch_of(tile.output, joined).origin + joined * output.line_bits;

    return (char *)(bit / 8) +
           (uint64_t)(tile.first_channel + channel) * output.samples * tile.value_bytes;
}

DEVICE_INLINE void store_value(const launch &tile, char *line, uint32_t bin, float value)
{
    encode_store(tile.recipe.contract.output.format.type, &tile.recipe.encode, line, bin, value);
}

/* The weights of taps 4 * vector to 4 * vector + 3, for resampled value j. */
DEVICE_INLINE void load_taps(const launch &tile, uint32_t j, uint32_t vector, float *weights)
{
    float4 loaded =
        __ldg((const float4 *)tile.tap_weights + (vector * tile.recipe.resample.length + j));

    weights[0] = loaded.x;
    weights[1] = loaded.y;
    weights[2] = loaded.z;
    weights[3] = loaded.w;
}

DEVICE_INLINE neighbours neighbours_of(const recipe &chain, uint32_t sample)
{
    return background_neighbours(&chain.background, chain.contract.length, sample);
}
