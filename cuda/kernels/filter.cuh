/*
 * The filter bank: weights the taps of each line and adds them, for the transform to read. With one
 * tap, it only sorts interleaved channels, which a team would read too slowly.
 */
#pragma once

#include "cuda/kernels/rows.cuh"

#define FILTER_TAPS (SHAPE.length / SHAPE.size)
#define FILTER_BATCH shape_filter_batch(&SHAPE)

/* `line` counts the lines, or the series of them, that have a thread for each place and channel. */
DEVICE_INLINE share filter_share(const launch &tile)
{
    const uint32_t together = shape_filter_places(&SHAPE);
    const uint32_t stretches = ceiling(SHAPE.size, together);
    const uint32_t stretch = thread_in_grid() / together / tile_channels(tile);
    const uint32_t channel = thread_in_grid() / together % tile_channels(tile);
    const uint32_t line = stretch / stretches;

    return {line * tile_channels(tile) + channel, line, channel,
            opaque(stretch % stretches) * together + threadIdx.x % together};
}

DEVICE_INLINE float *filtered_at(const launch &tile, const share &mine, uint32_t line)
{
    return tile.filtered + ((size_t)mine.channel * shape_filtered_pitch(&SHAPE, tile.lines) +
                            line * SHAPE.filtered_hop + mine.rank) *
                               COMPONENTS;
}

DEVICE_INLINE void store_filtered(float *to, float2 sum)
{
    if (SHAPE.is_complex)
        *(float2 *)to = sum;
    else
        *to = sum.x;
}

/* Each line reads all of its taps, less a background of its own. */
DEVICE_INLINE void filter_one_line(const launch &tile, share mine)
{
    float *to = filtered_at(tile, mine, mine.line);
    float2 sum = make_float2(0, 0);

#pragma unroll 1
    for (; mine.rank < SHAPE.length; mine.rank += FILTER_BATCH * SHAPE.size)
        each_level_sample(tile, mine, min(FILTER_TAPS, FILTER_BATCH), SHAPE.size, false,
                          [&](uint32_t k, float2 sample) {
                              sum = multiply_add(
                                  sample, __ldg(tile.window + mine.rank + k * SHAPE.size), sum);
                          });
    store_filtered(to, sum);
}

/* Reads a thread's sample in one tap after another, from the first of a line on. */
struct tap_reader {
    const launch &tile;
    const decoder how;
    const uint32_t line;
    const uint32_t place;
    uint32_t sample; /* of that line, which is read next */
    uint32_t left;   /* taps that lie tap_bytes apart from there on */
    reader codes;

    __device__ __forceinline__ void seek()
    {
        const source from = source_of(tile, line, sample);
        const bool crosses_lines = tile.dense || SHAPE.size % max(SHAPE.joined, 1U) == 0;
        const uint64_t samples = (crosses_lines ? from.lines : 1) * SHAPE.joined -
                                 (from.sample - tile.recipe.contract.kept.first_sample);

        codes = reader_at(tile, from, how, 0);
        left = (uint32_t)min_u64(divide_up(samples, SHAPE.size),
                                 MOST_HELD_TAPS + MOST_FILTER_LINES * TAPS_AT_ONCE);
    }

    /* Neighbouring threads share sectors, so each calls one of the next `count` taps to the cache.
     */
    __device__ __forceinline__ void call(uint32_t count) const
    {
        const uint32_t tap = threadIdx.x % FILTER_BATCH;

        if (tile.caches_input && tap < min(count, left))
            prefetch((uintptr_t)codes.bytes + (uint64_t)tap * tile.tap_bytes);
    }

    /* `count` is at most `most`. */
    __device__ __forceinline__ void read(uint32_t count, uint32_t most, float2 *samples)
    {
        auto finish = [&](levels stored) { return common_sample(how, stored, place); };

        if (left < most && tile.tap_bytes)
            seek();
        /* With `==`, the compiler may put `count` in the place of the constant. */
        if (left >= most && count >= most) {
#pragma unroll
            for (uint32_t k = 0; k < most; k++, codes.bytes += tile.tap_bytes)
                samples[k] = finish(read_sample(codes, 0, false, false));
            left -= most;
        } else {
#pragma unroll
            for (uint32_t k = 0; k < most; k++) {
                if (k < count && k < left)
                    samples[k] = finish(read_sample(codes, 0, false, false));
                else if (k < count)
                    samples[k] = finish(read_scattered(tile, how, line, sample + k * SHAPE.size));
                codes.bytes += tile.tap_bytes;
            }
            left = 0;
        }
        sample += most * SHAPE.size;
    }

    __device__ __forceinline__ void skip(uint32_t count)
    {
        codes.bytes += (uint64_t)count * tile.tap_bytes;
        left -= min(left, count);
        sample += count * SHAPE.size;
    }
};

/* Lines that each begin some whole taps after the last. Weights and samples stay in registers. */
DEVICE_INLINE void filter_series(const launch &tile, const share &mine)
{
    const uint32_t stride = max(SHAPE.filter_stride, 1U);
    const uint32_t taps = min(FILTER_TAPS, MOST_HELD_TAPS);
    const uint32_t added = min(SHAPE.filter_advance, taps); /* that the line before lacks */
    const uint32_t kept = taps - added;
    const uint32_t round = shape_filter_round(&SHAPE);
    const uint32_t first =
        mine.line / stride * stride * tile.filter_lines + opaque(mine.line % stride);
    float weights[MOST_HELD_TAPS];
    float weight = 0; /* of them all */
    float2 samples[MOST_HELD_TAPS + TAPS_AT_ONCE] = {};

    if (first >= tile.lines)
        return;

    const uint32_t lines = min(ceiling(tile.lines - first, stride), tile.filter_lines);
    tap_reader input = {tile, decoder_of(tile, mine.channel), first, mine.rank, mine.rank, 0, {}};
    float *to = filtered_at(tile, mine, first);
    auto write_sums = [&](uint32_t done, uint32_t count) {
        const size_t step = (size_t)stride * SHAPE.size * COMPONENTS;
        const bool has_means = SHAPE.background == BACKGROUND_LINE_MEAN;

#pragma unroll
        for (uint32_t k = 0; k < round; k++, to += step) {
            const uint32_t line = first + (done + min(k, count - 1)) * stride;
            const mean level =
                has_means ? mean_of_row(tile, line * tile_channels(tile) + mine.channel) : mean{};
            float2 sum = make_float2(0, 0);

#pragma unroll
            for (uint32_t tap = 0; tap < taps; tap++)
                sum = multiply_add(samples[k * added + tap] - level.most, weights[tap], sum);
            if (k < count)
                store_filtered(to, has_means ? less_rest(input.how, sum, weight, level) : sum);
        }
    };

#pragma unroll
    for (uint32_t tap = 0; tap < taps; tap++) {
        weights[tap] = __ldg(tile.window + mine.rank + tap * SHAPE.size);
        weight += weights[tap];
    }
    if (kept)
        input.read(kept, kept, samples);
#pragma unroll 1
    for (uint32_t done = 0; done < lines; done += round) {
        const uint32_t count = min(lines - done, round);

        input.read(count * added, round * added, samples + kept);
        input.skip(SHAPE.filter_advance - added);
        input.call((lines - done - count) * added);
        if (count == round)
            write_sums(done, round);
        else
            write_sums(done, count);
#pragma unroll
        for (uint32_t tap = 0; tap < kept; tap++)
            samples[tap] = samples[tap + round * added];
    }
}

/*
 * A block reads some places of some channels along the channels, and writes them along the places.
 * The last of a line overlaps the one before, so that no load waits for a test. What a line shares
 * with the next is left to that.
 */
DEVICE_INLINE void gather_channels(const launch &tile)
{
    const uint32_t together = max(SHAPE.gathered, 1U);
    const uint32_t places = GATHERED_SAMPLES / together;
    const uint32_t groups = ceiling(tile_channels(tile), together);
    const uint32_t stretch = blockIdx.x / groups;
    const uint32_t stretches = shape_gathering_blocks(&SHAPE, SHAPE.filtered_hop);
    const uint32_t line = min(stretch / stretches, tile.lines - 1);
    const uint32_t first_place = min((stretch - line * stretches) * places, SHAPE.size - places);
    const uint32_t first_channel = blockIdx.x % groups * together;
    const uint32_t thread = threadIdx.x % BLOCK_THREADS;
    const uint32_t step = BLOCK_THREADS / together;
    const share from = {
        0, line, first_channel + thread % together,
        min(opaque(first_place + thread / together), SHAPE.size - places + step - 1)};
    auto shared_at = [&](uint32_t row, uint32_t place) {
        return (float *)block_shared_memory() +
               (row * shape_gathered_pitch(&SHAPE) + place) * COMPONENTS;
    };

    if (from.channel < tile_channels(tile))
        each_level_sample(tile, from, TAPS_AT_ONCE, step, false, [&](uint32_t k, float2 sample) {
            store_filtered(shared_at(thread % together, thread / together + k * step), sample);
        });
    __syncthreads();

    float *to = filtered_at(tile, {0, line, first_channel, first_place}, line);
    const size_t pitch = shape_filtered_pitch(&SHAPE, tile.lines);
    auto write_rows = [&](uint32_t rows) {
#pragma unroll
        for (uint32_t k = 0; k < TAPS_AT_ONCE; k++) {
            const uint32_t row = k * BLOCK_THREADS / places + thread / places;
            const uint32_t place = k * BLOCK_THREADS % places + thread % places;

            if (rows == together || row < rows)
                store_filtered(to + (row * pitch + place) * COMPONENTS,
                               sample_at(shared_at(row, place), 0));
        }
    };

    if (first_channel + together <= tile_channels(tile))
        write_rows(together);
    else
        write_rows(tile_channels(tile) - first_channel);
}

DEVICE_INLINE void run_filter(const launch &tile)
{
    if (SHAPE.gathered)
        return gather_channels(tile);

    const share mine = filter_share(tile);

    if (mine.rank >= SHAPE.size)
        return;
    if (SHAPE.filter_stride)
        filter_series(tile, mine);
    else if (mine.line < tile.lines)
        filter_one_line(tile, mine);
}
