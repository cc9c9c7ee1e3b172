/* The fused kernel's steps before the transform: from a line's bytes to windowed points. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/lines.cuh"

#define LOADS_IN_FLIGHT 4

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

    return {around.origin + first.line * chain.input.line_bits, first.sample,
            !chain.continuous ||
                (uint64_t)first.sample + chain.length <= lines * chain.input.samples};
}

DEVICE_INLINE float decode_short(const short_decoder &decoder, uint32_t code)
{
    return (step_float_of_bits((code & decoder.mask) ^ decoder.flip) - decoder.bias) *
           decoder.scale;
}

/* For lines whose codes are the transform's points, in pairs. False where this one's are not. */
template <uint32_t POINTS>
DEVICE_INLINE bool load_directly(const launch &tile, const source &from, uint32_t rank,
                                 float2 *held)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    uint64_t address =
        (from.line_bit + (uint64_t)from.sample * (launch_components(&tile) * tile.code_bits)) / 8;

    if (tile.fused.intake == INTAKE_SHORTS && from.together && address % sizeof(uint32_t) == 0) {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++) {
            uint32_t pair = __ldcs((const uint32_t *)address + rank + k * TEAM);

            held[k] = make_float2(decode_short(tile.fused.shorts, pair),
                                  decode_short(tile.fused.shorts, pair >> 16));
        }
        return true;
    }
    if (tile.fused.intake == INTAKE_FLOATS && from.together && address % sizeof(float2) == 0) {
        step_decoder decoder = tile.decoders[0];

#pragma unroll
        for (uint32_t k = 0; k < HELD; k++) {
            float2 pair = __ldcs((const float2 *)address + rank + k * TEAM);

            held[k] = make_float2(step_level(&decoder, pair.x), step_level(&decoder, pair.y));
        }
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

template <uint32_t TEAM>
DEVICE_INLINE void copy_vectors(uint4 *to, const uint4 *from, uint32_t count, uint32_t rank)
{
#pragma unroll 1
    for (uint32_t first = rank; first < count; first += LOADS_IN_FLIGHT * TEAM) {
        uint4 loaded[LOADS_IN_FLIGHT] = {};

#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (first + k * TEAM < count)
                loaded[k] = __ldcs(from + first + k * TEAM);
#pragma unroll
        for (uint32_t k = 0; k < LOADS_IN_FLIGHT; k++)
            if (first + k * TEAM < count)
                to[first + k * TEAM] = loaded[k];
    }
}

/* Copies the line to shared memory: one channel of a planar input, else all of them. */
template <uint32_t POINTS>
DEVICE_INLINE staged stage(const launch &tile, const team<POINTS> &crew, const source &from,
                           uint32_t channel, bool is_there)
{
    const geometry &input = tile.recipe.input;
    uint32_t components = launch_components(&tile);
    uint32_t stride = input.planar ? components : components * input.channels;
    uint64_t code = step_code_index(&input, input.planar ? channel : 0, from.sample);
    uint32_t in_group = (uint32_t)code & (tile.group_codes - 1);
    uint64_t bit = from.line_bit + (code - in_group) * tile.code_bits;
    uint32_t codes =
        (in_group + tile.recipe.length * stride + tile.group_codes - 1) & ~(tile.group_codes - 1);
    uint4 *bytes = (uint4 *)(crew.shared + tile.fused.bytes_at);

    if (!is_there) {
        uint32_t bits = bit_in_vector(bit) + codes * tile.code_bits;

        copy_vectors<team<POINTS>::SIZE>(bytes, vector_around(bit),
                                         (bits + 8 * VECTOR_BYTES - 1) / (8 * VECTOR_BYTES),
                                         crew.rank);
        crew.sync();
    }
    return {bytes, bit_in_vector(bit), in_group + (input.planar ? 0 : channel * components),
            stride};
}

template <sample_type TYPE, uint32_t TEAM>
DEVICE_INLINE void decode_as(const launch &tile, const step_decoder &decoder, const staged &from,
                             uint32_t rank, float *__restrict__ line)
{
    const format &kind = tile.recipe.input.format;
    uint32_t is_complex = kind.is_complex;
    uint32_t count = tile.recipe.length << is_complex;
    uint32_t code = from.first_code + (rank >> is_complex) * from.stride + (rank & is_complex);
    bool big_endian = TYPE >= SAMPLE_U16 && TYPE <= SAMPLE_F64 && kind.big_endian;

#pragma unroll 2
    for (uint32_t index = rank; index < count; index += TEAM) {
        line[index] = step_sample(TYPE, big_endian, &decoder, from.bytes, from.bit, code);
        code += (TEAM >> is_complex) * from.stride;
    }
}

template <uint32_t TEAM>
DEVICE_INLINE void decode_staged(const launch &tile, const step_decoder &decoder,
                                 const staged &from, uint32_t rank, float *line)
{
#define DECODE_CASE(type)                                                                          \
    case type:                                                                                     \
        return decode_as<type, TEAM>(tile, decoder, from, rank, line)

    switch (tile.recipe.input.format.type) {
        DECODE_CASE(SAMPLE_U8);
        DECODE_CASE(SAMPLE_S8);
        DECODE_CASE(SAMPLE_U16);
        DECODE_CASE(SAMPLE_S16);
        DECODE_CASE(SAMPLE_S24);
        DECODE_CASE(SAMPLE_S32);
        DECODE_CASE(SAMPLE_U32);
        DECODE_CASE(SAMPLE_F32);
        DECODE_CASE(SAMPLE_F64);
        DECODE_CASE(SAMPLE_MONO10P);
        DECODE_CASE(SAMPLE_MONO12P);
        DECODE_CASE(SAMPLE_MONO14P);
        DECODE_CASE(SAMPLE_MONO10PACKED);
        DECODE_CASE(SAMPLE_MONO12PACKED);
        DECODE_CASE(SAMPLE_RAW10);
        DECODE_CASE(SAMPLE_RAW12);
        DECODE_CASE(SAMPLE_RAW14);
        DECODE_CASE(SAMPLE_MSB12);
    }
#undef DECODE_CASE
}

/* A thread meets only I or only Q of a complex line, so it sums with the ranks of its parity. */
template <uint32_t POINTS>
DEVICE_INLINE void subtract_mean(const launch &tile, const team<POINTS> &crew, float *line)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    uint32_t components = launch_components(&tile);
    uint32_t count = tile.recipe.length * components;
    float sum = 0;

#pragma unroll 4
    for (uint32_t index = crew.rank; index < count; index += TEAM)
        sum += line[index];
    for (uint32_t apart = team<POINTS>::IN_WARP / 2; apart >= components; apart /= 2)
        sum += __shfl_xor_sync(crew.lanes(), sum, apart);
    if (TEAM > WARP_THREADS) {
        float *sums = (float *)(crew.shared + tile.fused.sums_at);

        sums[crew.rank] = sum;
        crew.sync();
        sum = 0;
        for (uint32_t other = 0; other < TEAM; other += WARP_THREADS)
            sum += sums[other + crew.rank % 2];
    }

    float mean = sum / (float)tile.recipe.length;

#pragma unroll 4
    for (uint32_t index = crew.rank; index < count; index += TEAM)
        line[index] -= mean;
}

DEVICE_INLINE float sum_between(const float *values, uint32_t step, uint32_t low, uint32_t high)
{
    float sum = 0;

#pragma unroll 1
    for (uint32_t index = low; index < high; index++)
        sum += values[index * step];
    return sum;
}

/*
 * The high-pass of I or of Q. Each thread slides a sum along one chunk, having started it from the
 * sums of whole chunks: a running sum over the line would lose too many of float32's digits.
 */
template <uint32_t POINTS>
DEVICE_INLINE void highpass(const launch &tile, const team<POINTS> &crew, const float *line,
                            float *result)
{
    const recipe &chain = tile.recipe;
    uint32_t step = launch_components(&tile);
    uint32_t chunk = (chain.length / team<POINTS>::SIZE + 1) | 1; /* odd: no bank conflicts */
    uint32_t first = crew.rank * chunk;
    uint32_t end = min(first + chunk, chain.length);
    float *sums = (float *)(crew.shared + tile.fused.sums_at);

    crew.sync();
    sums[crew.rank] = sum_between(line, step, first, end);
    crew.sync();
    if (first >= end)
        return;

    neighbours summed = neighbours_of(chain, first);
    uint32_t whole_low = (summed.low + chunk - 1) / chunk;
    uint32_t whole_high = summed.high / chunk;
    float sum = sum_between(line, step, summed.low, whole_low * chunk) +
                sum_between(sums, 1, whole_low, whole_high) +
                sum_between(line, step, whole_high * chunk, summed.high);

#pragma unroll 1
    for (uint32_t sample = first; sample < end; sample++) {
        neighbours wanted = neighbours_of(chain, sample);

        if (wanted.high > summed.high)
            sum += line[summed.high * step];
        if (wanted.low > summed.low)
            sum -= line[summed.low * step];
        summed = wanted;
        result[sample * step] = line[sample * step] - sum / (float)(wanted.high - wanted.low);
    }
}

/* Background, resampling and zeros, for a line decoded into the first region. */
template <uint32_t POINTS>
DEVICE_INLINE const float *condition(const launch &tile, const team<POINTS> &crew, uint32_t channel)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    const recipe &chain = tile.recipe;
    uint32_t components = launch_components(&tile);
    float *line = (float *)crew.shared;
    float *other = (float *)(crew.shared + tile.fused.second_at);

    if (tile.background) {
        const float *background = tile.background + (size_t)channel * tile.background_pitch;

#pragma unroll 4
        for (uint32_t index = crew.rank; index < chain.length * components; index += TEAM)
            line[index] -= __ldg(background + index);
    } else if (chain.background == BACKGROUND_LINE_MEAN) {
        subtract_mean(tile, crew, line);
    } else if (chain.background == BACKGROUND_HIGHPASS) {
#pragma unroll 1
        for (uint32_t component = 0; component < components; component++)
            highpass(tile, crew, line + component, other + component);
        line = other;
        other = (float *)crew.shared;
    }
    if (chain.taps) {
        crew.sync();
#pragma unroll 2
        for (uint32_t index = crew.rank; index < chain.resampled * components; index += TEAM)
            other[index] = resample(tile, index, [=](uint32_t at) { return line[at]; });
        line = other;
    }
#pragma unroll 1
    for (uint32_t index = chain.resampled * components + crew.rank;
         index < chain.fft_size * components; index += TEAM)
        line[index] = 0;
    crew.sync();
    return line;
}

/* `is_staged` says that another channel of this line has been through here. */
template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void load_through_shared(const launch &tile, const team<POINTS> &crew,
                                       const source &from, uint32_t line, uint32_t channel,
                                       bool is_staged, float2 *held)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    step_decoder decoder = tile.decoders[tile.first_channel + channel];
    float *decoded = (float *)crew.shared;

    crew.sync();
    if (tile.fused.intake == INTAKE_STAGED && from.together) {
        staged codes =
            stage(tile, crew, from, decoder.channel, is_staged && tile.fused.keeps_bytes);

        decode_staged<TEAM>(tile, decoder, codes, crew.rank, decoded);
    } else {
        uint32_t count = tile.recipe.length * launch_components(&tile);

#pragma unroll 1
        for (uint32_t index = crew.rank; index < count; index += TEAM)
            decoded[index] = decode_scattered(tile, decoder, line, index);
    }

    const float *ready = condition(tile, crew, channel);

    if (PAIRED || tile.recipe.input.format.is_complex) {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = ((const float2 *)ready + crew.rank)[k * TEAM];
    } else {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = make_float2((ready + crew.rank)[k * TEAM], 0);
    }
}

template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void apply_window(const launch &tile, uint32_t rank, float2 *held)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;

    if (PAIRED || tile.recipe.complex_window) {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++) {
            float2 weight = __ldg((const float2 *)tile.window + rank + k * TEAM);

            held[k] =
                PAIRED ? make_float2(held[k].x * weight.x, held[k].y * weight.y) : held[k] * weight;
        }
    } else {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = held[k] * __ldg(tile.window + rank + k * TEAM);
    }
}
