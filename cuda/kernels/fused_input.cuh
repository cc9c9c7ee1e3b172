/* The fused kernel's steps before the transform: from a line's bytes to points in registers. */
#pragma once

#include "cuda/kernels/fft.cuh"
#include "cuda/kernels/points.cuh"

#define VECTOR_BITS (8 * VECTOR_BYTES)

/* The bits of a line: one channel of a planar input, else all of them. */
struct line_bits {
    uint64_t first; /* the start of a vector */
    uint32_t count;
};

DEVICE_INLINE line_bits bits_of_line(const launch &tile, const source &from, const decoder &how)
{
    uint32_t in_group;
    uint64_t bit = group_bit(tile, from, SHAPE.interleaved > 1 ? 0 : how.channel, 0, in_group);
    uint32_t groups =
        ceiling(in_group + SHAPE.length * SHAPE.interleaved * COMPONENTS, SHAPE.group_codes);
    uint32_t skip = SHAPE.alignment == VECTOR_BITS && SHAPE.starts_whole ? 0 : bit % VECTOR_BITS;

    return {bit - skip, skip + groups * SHAPE.group_codes * CODE_BITS};
}

DEVICE_INLINE char *staged_bytes()
{
    return block_shared_memory() + FUSED.staged_at + group_of_thread() * FUSED.staged_bytes;
}

/* Whether a line is staged even where it lies in pieces, since no vector lies in two. */
DEVICE_INLINE bool stages_pieces()
{
    return FUSED.staged_bytes && SHAPE.paging == VECTOR_BITS;
}

DEVICE_INLINE void call_pieces(const launch &tile, uint32_t line, const source &from,
                               const decoder &how)
{
#pragma unroll 2
    for (uint32_t bit = place_in_group() * VECTOR_BITS; bit < SHAPE.length * PLACE_BITS;
         bit += GROUP_THREADS * VECTOR_BITS) {
        uint32_t in_group;
        const uint64_t group = group_bit(tile, source_after(tile, line, from, bit / PLACE_BITS),
                                         SHAPE.interleaved > 1 ? 0 : how.channel, 0, in_group);

        copy_vector((uint4 *)staged_bytes() + bit / VECTOR_BITS,
                    (const uint4 *)((group + in_group * CODE_BITS + bit % PLACE_BITS) / 8));
    }
}

/*
 * Calls a line that the group will need next: to shared memory, or else to the GPU's cache. The
 * groups that share an interleaved line are at it together, so each calls a `share` of it.
 */
DEVICE_INLINE void call_line(const launch &tile, uint32_t line, const source &from,
                             const decoder &how, uint32_t share, uint32_t shares)
{
    if (!from.together) {
        if (stages_pieces())
            call_pieces(tile, line, from, how);
        return;
    }

    const line_bits bits = bits_of_line(tile, from, how);
    const uint4 *vectors = (const uint4 *)(bits.first / 8) + place_in_group();
    const uint32_t count = ceiling(bits.count, VECTOR_BITS);

#pragma unroll
    for (uint32_t first = 0; first < FUSED.staged_bytes / VECTOR_BYTES; first += GROUP_THREADS)
        if (is_under(first, place_in_group(), GROUP_THREADS, count))
            copy_vector((uint4 *)staged_bytes() + place_in_group() + first, vectors + first);
    if (FUSED.staged_bytes || !tile.caches_input || SHAPE.interleaved > 2 * shares * FUSED.group)
        return;
    for (uint32_t at = (share * GROUP_THREADS + place_in_group()) * CACHE_LINE_BYTES;
         at < bits.count / 8; at += shares * GROUP_THREADS * CACHE_LINE_BYTES)
        prefetch(bits.first / 8 + at);
}

DEVICE_INLINE reader line_reader(const launch &tile, const source &from, const decoder &how,
                                 uint32_t sample)
{
    if (!FUSED.staged_bytes)
        return reader_at(tile, from, how, sample);

    uint32_t code;
    uint32_t bit = (uint32_t)group_bit(tile, from, how.channel, sample, code) -
                   (uint32_t)bits_of_line(tile, from, how).first;

    return reader_from(staged_bytes(), bit, code, how, true);
}

/*
 * A thread reads the samples of its first butterflies. Where samples are mixed, they go through
 * shared memory first, and it reads every team-th pair.
 */
DEVICE_INLINE bool reads_pairs()
{
    return !SHAPE.is_complex && (SHAPE.paired || shape_mixes_samples(&SHAPE));
}

DEVICE_INLINE uint32_t read_step()
{
    return reads_pairs() ? 2 : 1;
}

DEVICE_INLINE pass reading_pass()
{
    const pass in_turns = {1, 1, ceiling(shape_pairs(&SHAPE), FUSED.team), 0, 0};

    return shape_mixes_samples(&SHAPE) ? in_turns : FUSED.pass[0];
}

DEVICE_INLINE uint32_t read_slots()
{
    return reading_pass().rounds * reading_pass().radix;
}

/* The threads that have something to read in a round. */
DEVICE_INLINE uint32_t read_ranks(uint32_t round)
{
    const uint32_t all =
        shape_mixes_samples(&SHAPE) ? shape_pairs(&SHAPE) : butterflies(FUSED.pass[0]);

    return min(FUSED.team, all - round * FUSED.team);
}

struct slot_sample {
    uint32_t slot;
    uint32_t after; /* the thread's first sample */
    uint32_t sample;
    bool has_next; /* of a real pair */
};

/* For a rank under read_ranks(). */
template <typename Body> DEVICE_INLINE void visit_sample(uint32_t slot, uint32_t rank, Body body)
{
    const pass first = reading_pass();
    const uint32_t round = slot / first.radix;
    const uint32_t ranks = read_ranks(round);
    const uint32_t unit = round * FUSED.team + slot % first.radix * butterflies(first);

    if (is_under(unit, rank, ranks, ceiling(SHAPE.length, read_step())))
        body(slot_sample{slot, unit * read_step(), (unit + rank) * read_step(),
                         reads_pairs() && (SHAPE.length % 2 == 0 ||
                                           is_under(unit, rank, ranks, SHAPE.length / 2))});
}

/* One branch for each round, so that its loads are under way together. */
template <typename Body> DEVICE_INLINE void each_sample(uint32_t rank, Body body)
{
    const pass first = reading_pass();

#pragma unroll
    for (uint32_t round = 0; round < first.rounds; round++) {
        if (!is_under(0, rank, FUSED.team, read_ranks(round)))
            continue;
#pragma unroll
        for (uint32_t k = 0; k < first.radix; k++)
            visit_sample(round * first.radix + k, rank, body);
    }
}

DEVICE_INLINE void read_together(const launch &tile, const source &from, const decoder &how,
                                 uint32_t line, uint32_t channel, uint32_t rank, float2 *held)
{
    const reader start = line_reader(tile, from, how, 0);
    const reader mine = line_reader(tile, from, how, rank * read_step());
    const offsets all = offsets_of(tile, how, line, channel, [&](uint32_t sample) {
        return read_sample(start, sample, false, false);
    });

    each_sample(rank, [&](slot_sample at) {
        held[at.slot] = less_offsets(all, read_sample(mine, at.after, reads_pairs(), at.has_next),
                                     at.sample, reads_pairs());
    });
}

/* A loop that is not unrolled cannot fill registers, so the thread goes by way of shared memory. */
DEVICE_INLINE void read_apart(const launch &tile, const source &from, const decoder &how,
                              uint32_t line, uint32_t channel, const member &me, float2 *held)
{
    /* Sums of products leave few registers. */
    const uint32_t most = SHAPE.products.lanes ? MOST_SCATTERED / 2 : MOST_SCATTERED;
    const uint32_t count = ceiling(read_slots(), ceiling(read_slots(), most));
    float2 *own = (float2 *)me.shared;
    const offsets all = offsets_of(tile, how, line, channel, [&](uint32_t sample) {
        return read_scattered(tile, how, line, sample);
    });

#pragma unroll 1
    for (uint32_t first = 0; first < read_slots(); first += count) {
        uint32_t samples[MOST_SCATTERED];
        levels found[MOST_SCATTERED];

#pragma unroll
        for (uint32_t k = 0; k < count; k++) {
            const uint32_t slot = min(first + k, read_slots() - 1);

            samples[k] = SHAPE.length;
            if (me.rank < read_ranks(slot / reading_pass().radix))
                visit_sample(slot, me.rank, [&](slot_sample at) { samples[k] = at.sample; });
        }
        read_many_scattered(tile, how, line, from, samples, count, reads_pairs(), found);
#pragma unroll
        for (uint32_t k = 0; k < count; k++)
            if (samples[k] < SHAPE.length)
                own[samples[k] / read_step()] = less_offsets(all, found[k], samples[k], false);
    }
    each_sample(me.rank, [&](slot_sample at) { held[at.slot] = own[at.sample / read_step()]; });
}

/* Each thread's sum is exact or nearly so. The second sum, of small numbers, mends the first. */
DEVICE_INLINE mean mean_of_line(const member &me, const float2 *held)
{
    const float share = 1 / (float)SHAPE.length;
    const bool may_round = shape_is_float(&SHAPE) || (SHAPE.dithers && !has_short_codes());
    twofold sum = {};
    float count = 0;

    each_sample(me.rank, [&](slot_sample at) {
        sum = may_round ? sum + held[at.slot] : twofold{sum.high + held[at.slot], {}};
        count += at.has_next ? 2 : 1;
    });
    if (!SHAPE.is_complex)
        sum = twofold{make_float2(sum.high.x, 0), make_float2(sum.low.x + sum.low.y, 0)} +
              make_float2(sum.high.y, 0);

    float2 most = coarse(team_sum(me, sum.high, 0) * share);
    float2 rest = multiply_add(most, -count, sum.high);

    return {for_pair(most), for_pair(team_sum(me, may_round ? rest + sum.low : rest, 1) * share)};
}

/* Leaves the thread's samples in `held`, less any background but a moving mean. */
DEVICE_INLINE void read_line(const launch &tile, const source &from, uint32_t line,
                             uint32_t channel, const member &me, float2 *held)
{
    const decoder how = decoder_of(tile, channel);
    mean level = {};

#pragma unroll
    for (uint32_t slot = 0; slot < read_slots(); slot++)
        held[slot] = make_float2(0, 0);
    if (from.together || stages_pieces())
        read_together(tile, from, how, line, channel, me.rank, held);
    else
        read_apart(tile, from, how, line, channel, me, held);
    each_sample(me.rank, [&](slot_sample at) {
        held[at.slot] = scaled(how, held[at.slot], true);
        if (!SHAPE.is_complex && !at.has_next)
            held[at.slot].y = 0;
    });
    if (shape_has_means(&SHAPE))
        level = mean_of_line(me, held);
    each_sample(me.rank, [&](slot_sample at) {
        float2 &value = held[at.slot];

        value = less_mean(how, value, level, at.sample);
        if (SHAPE.background == BACKGROUND_TABLE)
            value = value - background_at(tile, how, at.sample, reads_pairs());
    });
}

DEVICE_INLINE void share_samples(const member &me, const float2 *held)
{
    each_sample(me.rank, [&](slot_sample at) {
        ((float2 *)me.shared)[at.sample / read_step()] = held[at.slot];
    });
}

/*
 * In shared memory, in place. A thread slides the sum over its share of the line. The first is made
 * of whole shares' sums and a few samples, so no rounding of a sum over the line gets into it.
 */
DEVICE_INLINE void subtract_moving_mean(const launch &tile, const member &me, float2 *held)
{
    const uint32_t share = shape_highpass_share(&SHAPE);
    const uint32_t width = tile.recipe.background.width;
    const uint32_t shares = width / share;
    const uint32_t first = me.rank * share;
    float *line = (float *)me.shared;
    float2 *sums = (float2 *)me.shared + shape_pairs(&SHAPE);
    float2 sum = make_float2(0, 0);
    auto at = [&](uint32_t sample) {
        return sample < SHAPE.length ? sample_at(line, sample) : make_float2(0, 0);
    };

#pragma unroll
    for (uint32_t k = 0; k < share; k++) {
        held[k] = at(first + k);
        sum = sum + held[k];
    }
    sums[me.rank] = sum;
    sync_group();
    sum = at(first + shares * share);
    for (uint32_t k = shares * share + 1; k <= width; k++)
        sum = sum + (at(first - k) + at(first + k));
    for (uint32_t rank = me.rank - min(me.rank, shares); rank < min(me.rank + shares, FUSED.team);
         rank++)
        sum = sum + sums[rank];
#pragma unroll
    for (uint32_t k = 0; k < share; k++) {
        neighbours around = background_neighbours(&tile.recipe.background, SHAPE.length, first + k);

        held[k] = multiply_add(sum * -1, 1 / (float)(int32_t)(around.high - around.low), held[k]);
        sum = sum + (at(first + k + width + 1) - at(first + k - width));
    }
    sync_group();
#pragma unroll
    for (uint32_t k = 0; k < share; k++) {
        if (first + k < SHAPE.length && SHAPE.is_complex)
            ((float2 *)line)[first + k] = held[k];
        else if (first + k < SHAPE.length)
            line[first + k] = held[k].x;
    }
    sync_group();
}

/* What makes point `base` + rank, from the samples in shared memory. */
DEVICE_INLINE float2 gather_samples(const launch &tile, const member &me, uint32_t base)
{
    const float *line = (const float *)me.shared;
    const uint32_t j = (base + me.rank) * POINT_SAMPLES;
    const bool has_next =
        SHAPE.paired &&
        (SHAPE.resampled % 2 == 0 || is_under(base, me.rank, FUSED.team, SHAPE.resampled / 2));

    if (SHAPE.taps)
        return resampled_point(tile, line, j, has_next);

    float2 samples = sample_at(line, j, SHAPE.paired);

    return make_float2(samples.x, SHAPE.is_complex || has_next ? samples.y : 0);
}

/* Fills `held` for the first pass. */
DEVICE_INLINE void make_points(const launch &tile, const member &me, kept_tables &tables,
                               float2 *held)
{
    const pass first = FUSED.pass[0];

    each_round(first, me.rank, [&](uint32_t round, uint32_t) {
#pragma unroll
        for (uint32_t k = 0; k < first.radix; k++) {
            const uint32_t slot = round * first.radix + k;
            const uint32_t base = round * FUSED.team + k * butterflies(first);

            if (!is_under(base, me.rank, min(FUSED.team, butterflies(first) - round * FUSED.team),
                          ceiling(SHAPE.resampled, POINT_SAMPLES))) {
                held[slot] = make_float2(0, 0);
                continue;
            }
            if (shape_mixes_samples(&SHAPE))
                held[slot] = gather_samples(tile, me, base);
            if (!SHAPE.bank.taps)
                held[slot] = windowed(held[slot], tables.get(tables.window[slot], [&] {
                    return window_at(tile, me.rank, base);
                }));
        }
    });
}
