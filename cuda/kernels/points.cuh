/* From samples to the points that are transformed: resampling and the window. */
#pragma once

#include "cuda/kernels/decode.cuh"

/* The samples that make one point. */
#define POINT_SAMPLES (SHAPE.paired ? 2U : 1U)

DEVICE_INLINE float4 taps_at(const launch &tile, uint32_t j, uint32_t vector)
{
    if (SHAPE.taps >= TAPS_TOGETHER)
        return __ldg((const float4 *)tile.taps + j + vector * SHAPE.resampled);

    float2 two = __ldg((const float2 *)tile.taps + j);

    return make_float4(two.x, two.y, 0, 0);
}

DEVICE_INLINE bool dithers_taps()
{
    return SHAPE.dithers && SHAPE.length >= DITHER_TAPS_FROM;
}

/* Value j of the resampled line. The weights sum to 1, so the table leaves the first out. */
DEVICE_INLINE twofold resampled(const launch &tile, const float *line, uint32_t j)
{
    const bool is_exact = dithers_taps();
    const float4 first = taps_at(tile, j, 0);
    const float *taps = (const float *)((const char *)line + step_bits_of_float(first.x));
    const float2 base = sample_at(taps, 0);
    twofold sum = {is_exact ? float2{} : base, {}};
    float base_weight = 1;
    auto add = [&](uint32_t tap, float weight) {
        if (tap == 0 || tap >= SHAPE.taps || tap >= SHAPE.length)
            return;
        if (is_exact)
            sum = plus_product(sum, sample_at(taps, tap), weight);
        else
            sum.high = multiply_add(sample_at(taps, tap) - base, weight, sum.high);
        base_weight -= weight;
    };

#pragma unroll
    for (uint32_t tap = 0; tap < SHAPE.taps; tap += TAPS_TOGETHER) {
        float4 weights = tap ? taps_at(tile, j, tap / TAPS_TOGETHER) : first;

        add(tap, weights.x);
        add(tap + 1, weights.y);
        add(tap + 2, weights.z);
        add(tap + 3, weights.w);
    }
    return is_exact ? plus_product(sum, base, base_weight) : sum;
}

/* With a real line's next value, where that is in the same point. */
DEVICE_INLINE float2 resampled_point(const launch &tile, const float *line, uint32_t j,
                                     bool has_next)
{
    twofold sums = resampled(tile, line, j);

    if (has_next) {
        twofold next = resampled(tile, line, j + 1);

        sums.high.y = next.high.x;
        sums.low.y = next.low.x;
    }
    return dithers_taps() ? dithered(sums, 1, DITHER_TAPS_INDEX + j) : sums.high;
}

/* Of point rank + base. Added in turn, the constant `base` costs no instruction. */
DEVICE_INLINE float2 window_at(const launch &tile, uint32_t rank, uint32_t base)
{
    if (SHAPE.unwindowed)
        return SHAPE.paired ? make_float2(0.5F, 0.5F) : make_float2(1, 0);
    if (SHAPE.paired || SHAPE.complex_window)
        return __ldg((const float2 *)tile.window + opaque(rank) + base);
    return make_float2(__ldg(tile.window + opaque(rank) + base), 0);
}

DEVICE_INLINE float2 windowed(float2 samples, float2 weight)
{
    if (SHAPE.paired)
        return make_float2(samples.x * weight.x, samples.y * weight.y);
    if (SHAPE.is_complex)
        return SHAPE.complex_window ? samples * weight : samples * weight.x;
    return SHAPE.complex_window ? weight * samples.x : make_float2(samples.x * weight.x, 0);
}

/* The same, plus `more`, rounded once. */
DEVICE_INLINE float2 windowed(float2 samples, float2 weight, float2 more)
{
    if (SHAPE.paired)
        return make_float2(fmaf(samples.x, weight.x, more.x), fmaf(samples.y, weight.y, more.y));
    if (!SHAPE.is_complex)
        samples.y = 0;
    if (SHAPE.complex_window)
        more = multiply_add(times_minus_i(samples), -weight.y, more);
    return multiply_add(samples, weight.x, more);
}
