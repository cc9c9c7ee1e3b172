/* The fused kernel's steps after the transform: from bins in registers to a line of the output. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/lines.cuh"

/* While a thread's largest power is between these, no square that matters leaves float32. */
#define PLAIN_POWER_LOW 1e-18F
#define PLAIN_POWER_HIGH 1e36F

/* What the slots of one thread hold, as transform() or unpair_line() left them. */
template <uint32_t POINTS, bool PAIRED> struct slots {
    static constexpr uint32_t COUNT = HELD + PAIRED;
    static constexpr uint32_t TEAM = team<POINTS>::SIZE;

    const recipe &chain;
    uint32_t rank;

    /* Which of the kept bins, or a number past them all. */
    __device__ __forceinline__ uint32_t bin(uint32_t slot) const
    {
        if (!PAIRED)
            return (rank - chain.first_bin + slot * TEAM) % POINTS;
        if (slot < HELD / 2)
            return rank - chain.first_bin + slot * TEAM;
        if (slot < HELD)
            return POINTS - (slot - HELD / 2) * TEAM - (rank + chain.first_bin);
        return rank == 0 ? POINTS / 2 - chain.first_bin : UINT32_MAX;
    }

    __device__ __forceinline__ bool is_kept(uint32_t slot) const
    {
        return bin(slot) < chain.output.samples;
    }

    /* Rank 0 holds both edges, in slots 0 and 8. */
    __device__ __forceinline__ float gain(uint32_t slot) const
    {
        return rank == 0 && (slot == 0 || slot == HELD / 2) ? chain.edge_gain : chain.bin_gain;
    }

    template <typename Value, typename Make>
    __device__ __forceinline__ void store(char *line, Make make) const
    {
#pragma unroll
        for (uint32_t slot = 0; slot < COUNT; slot++) {
            Value value = make(slot);

            if (is_kept(slot))
                ((Value *)line)[(int32_t)bin(slot)] = value;
        }
    }
};

template <typename Slots>
DEVICE_INLINE void scale_bins(const launch &tile, const Slots &mine, const float2 *held,
                              float *values)
{
    float largest = 0;

    if (tile.recipe.scale == SCALE_MAGNITUDE) {
#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++) {
            float power = step_power(held[slot].x, held[slot].y);

            largest = fmaxf(largest, power);
            values[slot] = quick_sqrt(power) * mine.gain(slot);
        }
        if (largest > PLAIN_POWER_LOW && largest < PLAIN_POWER_HIGH)
            return;
    }

    auto scale_as = [&](scale kind) {
#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++) {
            float2 bin = held[slot] * mine.gain(slot);

            values[slot] = step_scale(kind, &tile.encoder, bin.x, bin.y);
        }
    };

    if (tile.recipe.scale == SCALE_MAGNITUDE)
        scale_as(SCALE_MAGNITUDE);
    else if (tile.recipe.scale == SCALE_POWER)
        scale_as(SCALE_POWER);
    else
        scale_as(SCALE_DB);
}

template <typename Slots>
DEVICE_INLINE void encode_bins(const launch &tile, const Slots &mine, const float2 *held,
                               char *line)
{
    sample_type type = tile.recipe.output.format.type;
    float values[Slots::COUNT];

    if (tile.recipe.scale == SCALE_COMPLEX) {
        mine.template store<float2>(line,
                                    [&](uint32_t slot) { return held[slot] * mine.gain(slot); });
        return;
    }
    scale_bins(tile, mine, held, values);

    auto code = [&](uint32_t slot) { return step_encode(&tile.encoder, values[slot]); };

    if (type == SAMPLE_F32)
        mine.template store<float>(line, [&](uint32_t slot) { return values[slot]; });
    else if (type == SAMPLE_U16)
        mine.template store<uint16_t>(line, code);
    else
        mine.template store<uint8_t>(line, code);
}

/* Copies bytes `first` up to `end` of two blocks that are aligned alike, in whole vectors. */
template <uint32_t TEAM>
DEVICE_INLINE void write_out(char *to, const char *from, uint32_t first, uint32_t end,
                             uint32_t rank)
{
    uint32_t whole_first = (first + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES;
    uint32_t whole_end = max(end / VECTOR_BYTES * VECTOR_BYTES, whole_first);

#pragma unroll 1
    for (uint32_t at = rank * VECTOR_BYTES; at < whole_end; at += 4 * TEAM * VECTOR_BYTES) {
#pragma unroll
        for (uint32_t k = 0; k < 4 * TEAM * VECTOR_BYTES; k += TEAM * VECTOR_BYTES)
            if (at + k >= whole_first && at + k < whole_end)
                __stcs((uint4 *)(to + at + k), *(const uint4 *)(from + at + k));
    }
    if ((first | end) % VECTOR_BYTES == 0)
        return;
#pragma unroll 1
    for (uint32_t edge = rank; edge < VECTOR_BYTES; edge += TEAM) {
        if (first + edge < min(whole_first, end))
            to[first + edge] = from[first + edge];
        if (whole_end + edge < end)
            to[whole_end + edge] = from[whole_end + edge];
    }
}

/* The line is put together in shared memory, so that it leaves as whole cache lines. */
template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void store_line(const launch &tile, const team<POINTS> &crew, uint32_t line,
                              uint32_t channel, float2 *held)
{
    const slots<POINTS, PAIRED> mine = {tile.recipe, crew.rank};
    char *output = output_of(tile, line, channel);
    uint32_t skew = (uint32_t)((uintptr_t)output % CACHE_LINE_BYTES);

    if (tile.pattern) {
        const float2 *pattern =
            (const float2 *)(tile.pattern + (size_t)channel * tile.pattern_pitch);

#pragma unroll
        for (uint32_t slot = 0; slot < slots<POINTS, PAIRED>::COUNT; slot++)
            if (mine.is_kept(slot))
                held[slot] = held[slot] - __ldg(pattern + mine.bin(slot));
    }
    crew.sync();
    encode_bins(tile, mine, held, crew.shared + skew);
    crew.sync();
    write_out<team<POINTS>::SIZE>(output - skew, crew.shared, skew,
                                  skew + tile.recipe.output.samples * tile.value_bytes, crew.rank);
}
