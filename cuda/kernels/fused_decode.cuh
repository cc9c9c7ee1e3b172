/* The fused kernel's first step: from a line's bytes to decoded samples. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/lines.cuh"

#define LOADS_IN_FLIGHT 8
#define QUAD                                                                                       \
    4 /* neighbouring codes that a thread decodes at once: whole groups in every format            \
       */

template <uint32_t TEAM>
DEVICE_INLINE void copy_vectors(uint4 *to, const uint4 *from, uint32_t count, uint32_t rank)
{
#pragma unroll 1
    for (uint32_t first = rank; first < count; first += LOADS_IN_FLIGHT * TEAM) {
        uint4 loaded[LOADS_IN_FLIGHT] = {};

#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (first + k * TEAM < count)
                loaded[k] = __ldg(from + first + k * TEAM);
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (first + k * TEAM < count)
                to[first + k * TEAM] = loaded[k];
    }
}

/* One cache line for each thread, which is all of a line of 16-bit codes. */
DEVICE_INLINE void look_ahead(const launch &tile, const source &from, uint32_t line, uint32_t rank)
{
    const lookahead &ahead = tile.lookahead;

    if (line < ahead.lines && rank * CACHE_LINE_BYTES < ahead.bytes)
        prefetch(from.line_bit / 8 + (ahead.distance + rank * CACHE_LINE_BYTES));
}

DEVICE_INLINE uint32_t vectors_for(uint64_t bit, uint32_t bits)
{
    return (bit_in_vector(bit) + bits + 8 * VECTOR_BYTES - 1) / (8 * VECTOR_BYTES);
}

/*
 * Loads a point's two codes at a time. A team under a warp would ask for less than a cache line
 * that way, which starves a link, so it takes whole vectors to shared memory first.
 */
template <typename Pair, uint32_t POINTS, typename Decode>
DEVICE_INLINE void load_pairs(const team<POINTS> &crew, uint64_t bit, float2 *held, Decode decode)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    const Pair *staged = (const Pair *)(crew.shared + bit_in_vector(bit) / 8);

    if (TEAM < WARP_THREADS) {
        crew.sync();
        copy_vectors<TEAM>((uint4 *)crew.shared, vector_around(bit),
                           vectors_for(bit, POINTS * sizeof(Pair) * 8), crew.rank);
        crew.sync();
    }
#pragma unroll
    for (uint32_t k = 0; k < team<POINTS>::HELD; k++)
        held[k] =
            decode(TEAM < WARP_THREADS ? (staged + crew.rank)[k * TEAM]
                                       : __ldg((const Pair *)(bit / 8) + crew.rank + k * TEAM));
}

DEVICE_INLINE float decode_short(const short_decoder &decoder, uint32_t code)
{
    return step_float_of_bits((code & decoder.mask) ^ decoder.flip) - decoder.bias;
}

/* For a plain line of one of the two commonest kinds. False where this one is not. */
template <uint32_t POINTS>
DEVICE_INLINE bool load_directly(const launch &tile, const team<POINTS> &crew, const source &from,
                                 float2 *held)
{
    const short_decoder &shorts = tile.fused.shorts;
    uint64_t bit =
        from.line_bit + (uint64_t)from.sample * (launch_components(&tile) * tile.code_bits);

    if (!from.together || (uint32_t)bit & (2 * tile.code_bits - 1))
        return false;
    if (tile.fused.intake == INTAKE_SHORTS) {
        load_pairs<uint32_t>(crew, bit, held, [&](uint32_t pair) {
            return make_float2(decode_short(shorts, pair), decode_short(shorts, pair >> 16));
        });
        if (shorts.scale != 1) {
#pragma unroll
            for (uint32_t k = 0; k < team<POINTS>::HELD; k++)
                held[k] = held[k] * shorts.scale;
        }
        return true;
    }
    if (tile.fused.intake == INTAKE_FLOATS) {
        step_decoder decoder = tile.decoders[0];

        load_pairs<float2>(crew, bit, held, [&](float2 pair) {
            return make_float2(step_level(&decoder, pair.x), step_level(&decoder, pair.y));
        });
        return true;
    }
    return false;
}

/* One channel's codes among the staged bytes. */
struct staged {
    const void *bytes;
    uint32_t bit; /* where code 0 starts */
    uint32_t first_code;
    uint32_t stride; /* in codes, from a sample to the next */
};

/* Copies the line to shared memory: one channel of a planar input, else all of them. */
template <uint32_t POINTS>
DEVICE_INLINE staged stage(const launch &tile, const team<POINTS> &crew, const source &from,
                           uint32_t channel, bool is_there)
{
    const geometry &input = tile.recipe.contract.input;
    uint32_t components = launch_components(&tile);
    uint32_t stride = input.planar ? components : components * input.channels;
    uint64_t code = code_index(&input, input.planar ? channel : 0, from.sample);
    uint32_t in_group = (uint32_t)code & (tile.group_codes - 1);
    uint64_t bit = from.line_bit + (code - in_group) * tile.code_bits;
    uint32_t codes = (in_group + tile.recipe.contract.length * stride + tile.group_codes - 1) &
                     ~(tile.group_codes - 1);
    uint4 *bytes = (uint4 *)(crew.shared + tile.fused.bytes_at);

    if (!is_there) {
        copy_vectors<team<POINTS>::SIZE>(bytes, vector_around(bit),
                                         vectors_for(bit, codes * tile.code_bits), crew.rank);
        crew.sync();
    }
    return {bytes, bit_in_vector(bit), in_group + (input.planar ? 0 : channel * components),
            stride};
}

/* The quad's words are shifted into place once, and from there every position is a constant. */
template <sample_type TYPE>
DEVICE_INLINE float4 decode_quad(const step_decoder &decoder, const void *bytes, uint32_t bit)
{
    constexpr uint32_t MOST_WORDS = QUAD * sizeof(double) / sizeof(uint32_t);
    const uint32_t *from = (const uint32_t *)bytes + bit / 32;
    uint32_t words[MOST_WORDS + 1] = {};

#pragma unroll
    for (uint32_t k = 0; k < MOST_WORDS; k++)
        if (32 * k < QUAD * code_bits_of(TYPE))
            words[k] = __funnelshift_r(from[k], from[k + 1], bit);

    auto sample = [&](uint32_t index) {
        return step_sample(TYPE, false, &decoder, words, 0, index);
    };

    return make_float4(sample(0), sample(1), sample(2), sample(3));
}

template <sample_type TYPE, uint32_t TEAM>
DEVICE_INLINE void decode_staged(const launch &tile, const step_decoder &decoder,
                                 const staged &from, uint32_t rank, float *line)
{
    uint32_t is_complex = tile.recipe.contract.input.format.is_complex;
    uint32_t count = tile.recipe.contract.length << is_complex;
    bool big_endian = is_big_endian<TYPE>(tile);
    bool adjoin = from.stride == 1U << is_complex && from.first_code == 0 && !big_endian;
    uint32_t quads = adjoin ? count / QUAD : 0;

#pragma unroll 2
    for (uint32_t quad = rank; quad < quads; quad += TEAM)
        ((float4 *)line)[quad] =
            decode_quad<TYPE>(decoder, from.bytes, from.bit + quad * QUAD * code_bits_of(TYPE));

    uint32_t index = quads * QUAD + rank;
    uint32_t code = from.first_code + (index >> is_complex) * from.stride + (index & is_complex);

#pragma unroll 2
    for (; index < count; index += TEAM, code += (TEAM >> is_complex) * from.stride)
        line[index] = step_sample(TYPE, big_endian, &decoder, from.bytes, from.bit, code);
}

/* Into the first region. `is_staged` says that another channel of this line has been here. */
template <uint32_t POINTS>
DEVICE_INLINE void decode_line(const launch &tile, const team<POINTS> &crew, const source &from,
                               uint32_t line, uint32_t channel, bool is_staged)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    step_decoder decoder = tile.decoders[tile.first_channel + channel];
    float *decoded = (float *)crew.shared;

    crew.sync();
    if (tile.fused.intake == INTAKE_STAGED && from.together) {
        staged codes =
            stage(tile, crew, from, decoder.channel, is_staged && tile.fused.keeps_bytes);

        with_sample_type(tile, [&](auto type) {
            decode_staged<decltype(type)::VALUE, TEAM>(tile, decoder, codes, crew.rank, decoded);
        });
    } else {
        uint32_t count = tile.recipe.contract.length * launch_components(&tile);

#pragma unroll 1
        for (uint32_t index = crew.rank; index < count; index += TEAM)
            decoded[index] = decode_scattered(tile, decoder, line, index);
    }
    crew.sync();
}
