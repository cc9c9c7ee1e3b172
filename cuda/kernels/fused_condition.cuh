/* The fused kernel's steps between decoding and the transform: background, resampling, window. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/lines.cuh"

#define TABLE_BATCH 16 /* the loads from a table that a thread has on their way together */

DEVICE_INLINE const float *background_of(const launch &tile, uint32_t channel)
{
    return tile.background + (size_t)channel * tile.background_pitch;
}

/* The line's mean from each thread's sum of its pairs: I and Q, or a real mean twice. */
template <uint32_t POINTS>
DEVICE_INLINE float2 mean_of(const launch &tile, const team<POINTS> &crew, float2 sum)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;

#pragma unroll
    for (uint32_t apart = team<POINTS>::IN_WARP / 2; apart > 0; apart /= 2) {
        sum.x += __shfl_xor_sync(crew.lanes(), sum.x, apart);
        sum.y += __shfl_xor_sync(crew.lanes(), sum.y, apart);
    }
    if (TEAM > WARP_THREADS) {
        float2 *sums = (float2 *)(crew.shared + tile.fused.sums_at);

        if (crew.rank % WARP_THREADS == 0)
            sums[crew.rank / WARP_THREADS] = sum;
        crew.sync();
        sum = sums[0];
        for (uint32_t warp = 1; warp < TEAM / team<POINTS>::IN_WARP; warp++)
            sum = sum + sums[warp];
    }
    if (!tile.recipe.contract.input.format.is_complex)
        sum.x = sum.y = sum.x + sum.y;
    return make_float2(sum.x / (float)tile.recipe.contract.length,
                       sum.y / (float)tile.recipe.contract.length);
}

/* The background of a plain line. */
template <uint32_t POINTS>
DEVICE_INLINE void subtract_in_registers(const launch &tile, const team<POINTS> &crew,
                                         uint32_t channel, float2 *held)
{
    constexpr uint32_t HELD = team<POINTS>::HELD;

    if (tile.background) {
        const float2 *background = (const float2 *)background_of(tile, channel) + crew.rank;

#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = held[k] - __ldg(background + k * team<POINTS>::SIZE);
    } else if (tile.recipe.background.kind == BACKGROUND_LINE_MEAN) {
        float2 sum = held[0];

#pragma unroll
        for (uint32_t k = 1; k < HELD; k++)
            sum = sum + held[k];

        float2 mean = mean_of(tile, crew, sum);

#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = held[k] - mean;
    }
}

/* A thread meets only even or only odd places of the line. */
template <uint32_t POINTS>
DEVICE_INLINE void subtract_mean(const launch &tile, const team<POINTS> &crew, float *line)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    uint32_t count = tile.recipe.contract.length * launch_components(&tile);
    bool is_odd = crew.rank % 2;
    float sum = 0;

#pragma unroll 4
    for (uint32_t index = crew.rank; index < count; index += TEAM)
        sum += line[index];

    float2 mean = mean_of(tile, crew, is_odd ? make_float2(0, sum) : make_float2(sum, 0));

#pragma unroll 4
    for (uint32_t index = crew.rank; index < count; index += TEAM)
        line[index] -= is_odd ? mean.y : mean.x;
}

template <uint32_t TEAM>
DEVICE_INLINE void subtract_table(const float *table, uint32_t count, uint32_t rank, float *line)
{
#pragma unroll 1
    for (uint32_t first = rank; first < count; first += TABLE_BATCH * TEAM) {
        float values[TABLE_BATCH];

#pragma unroll
        for (uint32_t k = 0; k < TABLE_BATCH; k++)
            values[k] = first + k * TEAM < count ? __ldg(table + first + k * TEAM) : 0;
#pragma unroll
        for (uint32_t k = 0; k < TABLE_BATCH; k++)
            if (first + k * TEAM < count)
                (line + first)[k * TEAM] -= values[k];
    }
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
    uint32_t chunk =
        (chain.contract.length / team<POINTS>::SIZE + 1) | 1; /* odd: no bank conflicts */
    uint32_t first = crew.rank * chunk;
    uint32_t end = min(first + chunk, chain.contract.length);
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

/* Value is float, or float2 for a complex line. Taps past an end of the line are rare. */
template <uint32_t TAPS, typename Value>
DEVICE_INLINE Value apply_taps(const recipe &chain, const Value *line, int32_t first,
                               const float *weights)
{
    Value sum = {};

    if (first >= 0 && first + TAPS <= chain.contract.length) {
#pragma unroll
        for (int32_t tap = 0; tap < (int32_t)TAPS; tap++)
            sum = multiply_add(line[first + tap], weights[tap], sum);
    } else {
#pragma unroll
        for (int32_t tap = 0; tap < (int32_t)TAPS; tap++)
            sum = multiply_add(line[resample_tap(chain.contract.length, first + tap)], weights[tap],
                               sum);
    }
    return sum;
}

template <uint32_t TEAM, uint32_t TAPS, typename Value>
DEVICE_INLINE void resample_with(const launch &tile, uint32_t rank, const Value *line,
                                 Value *result)
{
    constexpr uint32_t VECTORS = (TAPS + TAPS_TOGETHER - 1) / TAPS_TOGETHER;
    constexpr uint32_t BATCH = 4 / VECTORS;
    uint32_t count = tile.recipe.resample.length;

#pragma unroll 1
    for (uint32_t first = rank; first < count; first += BATCH * TEAM) {
        float weights[BATCH][TAPS_TOGETHER * VECTORS];
        int32_t starts[BATCH];

#pragma unroll
        for (uint32_t k = 0; k < BATCH; k++) {
            uint32_t j = min(first + k * TEAM, count - 1);

            starts[k] = __ldg(tile.tap_first + j);
#pragma unroll
            for (uint32_t vector = 0; vector < VECTORS; vector++)
                load_taps(tile, j, vector, weights[k] + TAPS_TOGETHER * vector);
        }
#pragma unroll
        for (uint32_t k = 0; k < BATCH; k++)
            if (first + k * TEAM < count)
                (result + first)[k * TEAM] =
                    apply_taps<TAPS>(tile.recipe, line, starts[k], weights[k]);
    }
}

template <uint32_t TEAM, typename Value>
DEVICE_INLINE void resample_line(const launch &tile, uint32_t rank, const Value *line,
                                 Value *result)
{
    if (tile.recipe.resample.taps == 2)
        resample_with<TEAM, 2>(tile, rank, line, result);
    else if (tile.recipe.resample.taps == 4)
        resample_with<TEAM, 4>(tile, rank, line, result);
    else
        resample_with<TEAM, 16>(tile, rank, line, result);
}

/* Background, resampling and zeros, for a line in the first region that is not plain. */
template <uint32_t POINTS>
DEVICE_INLINE const float *condition(const launch &tile, const team<POINTS> &crew, uint32_t channel)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    const recipe &chain = tile.recipe;
    uint32_t components = launch_components(&tile);
    float *line = (float *)crew.shared;
    float *other = (float *)(crew.shared + tile.fused.second_at);

    if (tile.background) {
        subtract_table<TEAM>(background_of(tile, channel), chain.contract.length * components,
                             crew.rank, line);
    } else if (chain.background.kind == BACKGROUND_LINE_MEAN) {
        subtract_mean(tile, crew, line);
    } else if (chain.background.kind == BACKGROUND_HIGHPASS) {
#pragma unroll 1
        for (uint32_t component = 0; component < components; component++)
            highpass(tile, crew, line + component, other + component);
        line = other;
        other = (float *)crew.shared;
    }
    if (chain.resample.taps) {
        crew.sync();
        if (chain.contract.input.format.is_complex)
            resample_line<TEAM>(tile, crew.rank, (const float2 *)line, (float2 *)other);
        else
            resample_line<TEAM>(tile, crew.rank, line, other);
        line = other;
    }
#pragma unroll 1
    for (uint32_t index = chain.resample.length * components + crew.rank;
         index < chain.transform.size * components; index += TEAM)
        line[index] = 0;
    crew.sync();
    return line;
}

template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void load_points(const launch &tile, uint32_t rank, const float *line, float2 *held)
{
    constexpr uint32_t HELD = team<POINTS>::HELD;
    constexpr uint32_t TEAM = team<POINTS>::SIZE;

    if (PAIRED || tile.recipe.contract.input.format.is_complex) {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = ((const float2 *)line + rank)[k * TEAM];
    } else {
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = make_float2((line + rank)[k * TEAM], 0);
    }
}

template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void apply_window(const launch &tile, uint32_t rank, float2 *held)
{
    constexpr uint32_t HELD = team<POINTS>::HELD;
    constexpr uint32_t TEAM = team<POINTS>::SIZE;

    if (PAIRED || tile.recipe.window.is_complex) {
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
