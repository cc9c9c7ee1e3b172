/*
 * The transform of one line by a team, in Stockham's order. In a pass of B butterflies, a thread's
 * round r is butterfly j = rank + r * team, and held[r * radix + k] is its point j + k * B.
 */
#pragma once

#include "cuda/kernels/butterfly.cuh"
#include "cuda/kernels/team.cuh"

DEVICE_INLINE pass last_pass()
{
    return FUSED.pass[FUSED.passes ? FUSED.passes - 1 : 0];
}

DEVICE_INLINE uint32_t butterflies(const pass &which)
{
    return FUSED.points / which.radix;
}

/* Calls body(round, j) for each butterfly of the thread. */
template <typename Body> DEVICE_INLINE void each_round(const pass &which, uint32_t rank, Body body)
{
#pragma unroll
    for (uint32_t round = 0; round < which.rounds; round++)
        if (is_under(round * FUSED.team, rank, FUSED.team, butterflies(which)))
            body(round, rank + round * FUSED.team);
}

/* The second stage's passes are the later ones of the whole line's transform, twiddles and all. */
template <uint32_t PASS, uint32_t RADIX>
DEVICE_INLINE void compute_pass(const launch &tile, const member &me, kept_tables &tables,
                                float2 *held)
{
    using twiddled = small_transform<RADIX, 1, true>;
    const pass now = FUSED.pass[PASS];
    const bool is_twiddled = PASS > 0 || FUSED.stage == STAGE_SECOND;
    const float2 *twiddles =
        (const float2 *)(FUSED.stage == STAGE_FIRST ? tile.first_twiddles : tile.twiddles) +
        now.twiddles_at + me.column;
    float2 powers[RADIX] = {};

    each_round(now, me.rank, [&](uint32_t round, uint32_t j) {
        const float2 *mine = twiddles + opaque(j % now.done * FUSED.earlier);
        float2 out[RADIX];

#pragma unroll
        for (uint32_t n = 0; n != twiddled::POWERS; n++)
            if (is_twiddled && (round == 0 || FUSED.team % now.done))
                powers[n] = tables.get(tables.twiddles[PASS][round * RADIX + n],
                                       [&] { return __ldg(mine + n * now.done * FUSED.earlier); });
        if (is_twiddled)
            twiddled::run(held + round * RADIX, powers, out);
        else
            small_transform<RADIX, 1, false>::run(held + round * RADIX, powers, out);
#pragma unroll
        for (uint32_t k = 0; k < RADIX; k++)
            held[round * RADIX + k] = out[k];
    });
}

/* Shared memory must be free. */
DEVICE_INLINE void exchange(const pass &now, const pass &next, const member &writer,
                            const member &reader, float2 *held)
{
    const uint32_t size = now.done * now.radix;

    each_round(now, writer.rank, [&](uint32_t round, uint32_t j) {
        float2 *to = (float2 *)writer.shared + j / now.done * now.pitch + j % now.done;

#pragma unroll
        for (uint32_t k = 0; k < now.radix; k++)
            to[k * now.done] = held[round * now.radix + k];
    });
    sync_group();
    each_round(next, reader.rank, [&](uint32_t round, uint32_t j) {
        const float2 *from = (const float2 *)reader.shared + j + j / size * (now.pitch - size);

#pragma unroll
        for (uint32_t k = 0; k < next.radix; k++)
            held[round * next.radix + k] = from[k * (butterflies(next) / size * now.pitch)];
    });
}

/* Pass PASS and all after it. `first` is the thread's place in that pass, and `me` in the others.
 */
template <uint32_t PASS>
DEVICE_INLINE void transform(const launch &tile, const member &first, const member &me,
                             kept_tables &tables, float2 *held)
{
    with_radix<PASS>(
        [&](auto radix) { compute_pass<PASS, decltype(radix)::VALUE>(tile, first, tables, held); });
    if (PASS + 1 == MOST_PASSES || PASS + 1 >= FUSED.passes)
        return;

    constexpr uint32_t NEXT = (PASS + 1) % MOST_PASSES;

    if (PASS > 0 || shape_mixes_samples(&SHAPE))
        sync_group();
    exchange(FUSED.pass[PASS], FUSED.pass[NEXT], first, me, held);
    transform<PASS + 1>(tile, me, me, tables, held);
}

template <>
__device__ __forceinline__ void transform<MOST_PASSES>(const launch &, const member &,
                                                       const member &, kept_tables &, float2 *)
{
}

DEVICE_INLINE float2 unpairing_twiddle(const launch &tile, const member &me, kept_tables &tables,
                                       uint32_t round)
{
    return tables.get(tables.unpairing[round], [&] {
        return __ldg((const float2 *)tile.twiddles + FUSED.unpairing_at + me.rank +
                     round * FUSED.team);
    });
}

/* Rehearses the passes from PASS on with `zeros`. The compiler keeps only the loads of that. */
template <uint32_t PASS>
DEVICE_INLINE void keep_twiddles(const launch &tile, const member &me, kept_tables &tables,
                                 float2 *zeros)
{
    with_radix<PASS>(
        [&](auto radix) { compute_pass<PASS, decltype(radix)::VALUE>(tile, me, tables, zeros); });
    if (PASS + 1 < FUSED.passes)
        return keep_twiddles<PASS + 1>(tile, me, tables, zeros);
    if (SHAPE.paired)
        each_round(last_pass(), me.rank,
                   [&](uint32_t round, uint32_t) { unpairing_twiddle(tile, me, tables, round); });
    tables.are_loaded = true;
}

template <>
__device__ __forceinline__ void keep_twiddles<MOST_PASSES>(const launch &, const member &,
                                                           kept_tables &, float2 *)
{
}

/*
 * From the transform of paired samples to the real one. The lower half of each butterfly's slots
 * keep their bins, and slot radix - 1 - k gets bin `points` less that of slot k. That leaves the
 * first bin of the upper half, which rank 0 gets in a slot after all the others.
 */
template <uint32_t RADIX>
DEVICE_INLINE void unpair_slots(const launch &tile, const member &me, kept_tables &tables,
                                float2 *held)
{
    const pass last = last_pass();
    const uint32_t step = butterflies(last);
    float2 *upper = (float2 *)me.shared - RADIX / 2 * step;
    float2 &spare = held[last.rounds * RADIX];

    spare = conjugate(held[RADIX / 2]) * 2;
    sync_group();
    each_round(last, me.rank, [&](uint32_t round, uint32_t j) {
#pragma unroll
        for (uint32_t k = RADIX / 2; k < RADIX; k++)
            (upper + j)[k * step] = held[round * RADIX + k];
    });
    if (me.rank == 0)
        upper[SHAPE.points] = held[0];
    sync_group();
    each_round(last, me.rank, [&](uint32_t round, uint32_t j) {
        float2 twiddle = unpairing_twiddle(tile, me, tables, round);

#pragma unroll
        for (uint32_t k = 0; k < (RADIX + 1) / 2; k++) {
            float2 mirror = (upper - j)[SHAPE.points - k * step];

            unpair(held[round * RADIX + k], mirror, turned<2 * RADIX>(twiddle, k));
            if (k < RADIX / 2)
                held[round * RADIX + RADIX - 1 - k] = mirror;
            else if (round == 0)
                spare = mirror;
        }
    });
}

DEVICE_INLINE void unpair_line(const launch &tile, const member &me, kept_tables &tables,
                               float2 *held)
{
    with_last_radix(
        [&](auto radix) { unpair_slots<decltype(radix)::VALUE>(tile, me, tables, held); });
}
