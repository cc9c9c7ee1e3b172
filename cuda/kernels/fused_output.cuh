/* The fused kernel's steps after the transform: from bins in registers to a line of the output. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/lines.cuh"

/* What the slots of one thread hold, as transform() or unpair_line() left them. */
template <uint32_t POINTS, bool PAIRED> struct slots {
    static constexpr uint32_t HELD = team<POINTS>::HELD;
    static constexpr uint32_t TEAM = team<POINTS>::SIZE;
    static constexpr uint32_t COUNT = HELD + PAIRED;

    const recipe &chain;
    uint32_t rank;

    __device__ __forceinline__ bool has(uint32_t slot) const
    {
        return slot < HELD || rank == 0;
    }

    /* Counted from the first kept bin. One that is not kept is negative, or past the last. */
    __device__ __forceinline__ int32_t bin(uint32_t slot) const
    {
        int32_t first = (int32_t)chain.bins.first;

        if (!PAIRED)
            return (int32_t)((rank - first + slot * TEAM) % POINTS);
        if (slot < HELD / 2)
            return (int32_t)rank - first + (int32_t)(slot * TEAM);
        if (slot < HELD)
            return -(int32_t)rank - first + (int32_t)(POINTS - (slot - HELD / 2) * TEAM);
        return (int32_t)(POINTS / 2) - first;
    }

    /* Rank 0 holds both edges. */
    __device__ __forceinline__ float gain(uint32_t slot) const
    {
        return rank == 0 && (slot == 0 || slot == HELD / 2) ? chain.normalize.edge_gain
                                                            : chain.normalize.gain;
    }

    /* Every bin, kept or not: there is room for them all around `line`, and no test is cheaper. */
    template <typename Value, typename Make>
    __device__ __forceinline__ void store(char *line, Make make) const
    {
#pragma unroll
        for (uint32_t slot = 0; slot < COUNT; slot++)
            if (has(slot))
                ((Value *)line)[bin(slot)] = (Value)make(slot);
    }
};

template <typename Slots>
DEVICE_INLINE void correct_bins(const launch &tile, const Slots &mine, uint32_t channel,
                                float2 *held)
{
    if (tile.pattern) {
        const float2 *pattern =
            (const float2 *)(tile.pattern + (size_t)channel * tile.pattern_pitch);

#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++)
            if ((uint32_t)mine.bin(slot) < tile.recipe.contract.output.samples)
                held[slot] = held[slot] - __ldg(pattern + mine.bin(slot));
    }
    if (tile.recipe.normalize.gain != 1 || tile.recipe.normalize.edge_gain != 1) {
#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++)
            held[slot] = held[slot] * mine.gain(slot);
    }
}

template <typename Slots>
DEVICE_INLINE void scale_bins(const launch &tile, const float2 *held, float *values)
{
    if (tile.recipe.scale.kind == SCALE_MAGNITUDE) {
        float largest = 0;

#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++)
            values[slot] = quick_sqrt(step_power(held[slot].x, held[slot].y));
        if (tile.fused.is_bounded)
            return;
#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++)
            largest = fmaxf(largest, values[slot]);
        if (largest > PLAIN_MAGNITUDE_LOW && largest < PLAIN_MAGNITUDE_HIGH)
            return;
    }

    auto scale_as = [&](scale kind) {
#pragma unroll
        for (uint32_t slot = 0; slot < Slots::COUNT; slot++)
            values[slot] = step_scale(kind, &tile.recipe.scale, held[slot].x, held[slot].y);
    };

    if (tile.recipe.scale.kind == SCALE_MAGNITUDE)
        scale_as(SCALE_MAGNITUDE);
    else if (tile.recipe.scale.kind == SCALE_POWER)
        scale_as(SCALE_POWER);
    else
        scale_as(SCALE_DB);
}

template <typename Slots>
DEVICE_INLINE void encode_bins(const launch &tile, const Slots &mine, const float2 *held,
                               char *line)
{
    sample_type type = tile.recipe.contract.output.format.type;
    float values[Slots::COUNT];

    if (tile.recipe.scale.kind == SCALE_COMPLEX) {
        mine.template store<float2>(line, [&](uint32_t slot) { return held[slot]; });
        return;
    }
    scale_bins<Slots>(tile, held, values);

    auto code = [&](uint32_t slot) { return step_encode(&tile.recipe.encode, values[slot]); };

    if (type == SAMPLE_F32)
        mine.template store<float>(line, [&](uint32_t slot) { return values[slot]; });
    else if (type == SAMPLE_U16)
        mine.template store<uint16_t>(line, code);
    else
        mine.template store<uint8_t>(line, code);
}

/* Copies between two places that are aligned alike, in whole vectors but for the ends. */
template <uint32_t TEAM>
DEVICE_INLINE void write_out(char *to, const char *from, uint32_t bytes, uint32_t rank)
{
    constexpr int32_t STEP = TEAM * VECTOR_BYTES;
    int32_t skew = (int32_t)((uintptr_t)to % CACHE_LINE_BYTES);
    int32_t last = (int32_t)bytes - VECTOR_BYTES; /* where a whole vector can start */
    int32_t at = (int32_t)rank * VECTOR_BYTES - skew;
    auto copy = [&](int32_t offset) {
        __stcs((uint4 *)(to + at + offset), *(const uint4 *)(from + at + offset));
    };

    if (at < 0)
        at += STEP;
#pragma unroll 1
    for (; at + 3 * STEP <= last; at += 4 * STEP) {
#pragma unroll
        for (int32_t offset = 0; offset < 4 * STEP; offset += STEP)
            copy(offset);
    }
#pragma unroll 1
    for (; at <= last; at += STEP)
        copy(0);
    if ((skew | bytes) % VECTOR_BYTES == 0)
        return;

    uint32_t head = min((uint32_t)-skew % VECTOR_BYTES, bytes);
    uint32_t tail = (bytes - head) % VECTOR_BYTES;

#pragma unroll 1
    for (uint32_t edge = rank; edge < VECTOR_BYTES; edge += TEAM) {
        if (edge < head)
            to[edge] = from[edge];
        if (edge < tail)
            to[bytes - tail + edge] = from[bytes - tail + edge];
    }
}

/* The line is put together in shared memory, so that it leaves as whole cache lines. */
template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void store_line(const launch &tile, const team<POINTS> &crew, uint32_t line,
                              uint32_t channel, float2 *held)
{
    const slots<POINTS, PAIRED> mine = {tile.recipe, crew.rank};
    char *output = output_of(tile, line, channel);
    uint32_t before = PAIRED ? tile.recipe.bins.first * tile.value_bytes : 0;
    char *kept = crew.shared + before + ((uint32_t)(uintptr_t)output - before) % CACHE_LINE_BYTES;

    correct_bins(tile, mine, channel, held);
    crew.sync();
    encode_bins(tile, mine, held, kept);
    crew.sync();
    write_out<team<POINTS>::SIZE>(
        output, kept, tile.recipe.contract.output.samples * tile.value_bytes, crew.rank);
}
