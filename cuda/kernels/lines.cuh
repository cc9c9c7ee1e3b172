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

    if (!chain.continuous)
        return {tile.first_line + line, index};

    uint64_t sample = tile.start + (tile.first_line + line) * chain.hop + index;

    return {sample / chain.input.samples, (uint32_t)(sample % chain.input.samples)};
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
    const geometry &input = tile.recipe.input;
    uint32_t is_complex = input.format.is_complex;
    position at = position_of(tile, line, index >> is_complex);
    uint64_t bit = stretch_of(tile.input, at.line).origin + at.line * input.line_bits;
    uint64_t code = step_code_index(&input, decoder.channel, at.sample) + (index & is_complex);

    return step_sample(input.format.type, input.format.big_endian, &decoder, vector_around(bit),
                       bit_in_vector(bit), code);
}

/* Where one channel of the tile's output line `line` goes. */
DEVICE_INLINE char *output_of(const launch &tile, uint32_t line, uint32_t channel)
{
    const geometry &output = tile.recipe.output;
    uint64_t joined = tile.first_output + line;
    uint64_t bit = stretch_of(tile.output, joined).origin + joined * output.line_bits;

    return (char *)(bit / 8) +
           (uint64_t)(tile.first_channel + channel) * output.samples * tile.value_bytes;
}

DEVICE_INLINE void store_value(const launch &tile, char *line, uint32_t bin, float value)
{
    sample_type type = tile.recipe.output.format.type;

    if (type == SAMPLE_F32)
        ((float *)line)[bin] = value;
    else if (type == SAMPLE_U16)
        ((uint16_t *)line)[bin] = (uint16_t)step_encode(&tile.encoder, value);
    else
        ((uint8_t *)line)[bin] = (uint8_t)step_encode(&tile.encoder, value);
}

/* Float `index` of a resampled line. `sample` gives a float of the line before. */
template <typename Sample>
DEVICE_INLINE float resample(const launch &tile, uint32_t taps, uint32_t index, Sample sample)
{
    const recipe &chain = tile.recipe;
    uint32_t is_complex = chain.input.format.is_complex;
    uint32_t j = index >> is_complex;
    int32_t first = __ldg(tile.tap_first + j);
    float sum = 0;

#pragma unroll
    for (uint32_t tap = 0; tap < taps; tap++) {
        uint32_t at = (uint32_t)min(max(first + (int32_t)tap, 0), (int32_t)chain.length - 1);

        sum = fmaf(__ldg(tile.tap_weights + (tap * chain.resampled + j)),
                   sample((at << is_complex) + (index & is_complex)), sum);
    }
    return sum;
}

/* The samples, from `low` up to `high`, whose mean the high-pass takes from one of them. */
struct neighbours {
    uint32_t low;
    uint32_t high;
};

DEVICE_INLINE neighbours neighbours_of(const recipe &chain, uint32_t sample)
{
    return {sample - min(sample, chain.highpass_width),
            sample + 1 + min(chain.length - 1 - sample, chain.highpass_width)};
}
