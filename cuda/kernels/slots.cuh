/* Which bins the slots of a thread hold after the transform. */
#pragma once

#include "cuda/kernels/fft.cuh"

/*
 * For ranks under `ranks`, the slot holds X[base + rank], or X[base - rank] where it `falls`. In a
 * second stage, a thread's rank is its column plus `earlier` times that in its team.
 */
struct place {
    uint32_t base;
    uint32_t ranks;
    bool falls;
};

DEVICE_INLINE uint32_t bin_threads()
{
    return FUSED.passes ? FUSED.team : shape_bin_threads(&SHAPE);
}

DEVICE_INLINE uint32_t slot_count()
{
    return FUSED.passes ? last_pass().rounds * last_pass().radix + SHAPE.paired : SHAPE.spread;
}

DEVICE_INLINE uint32_t ranks_between(uint32_t first, uint32_t end)
{
    return first < end ? min(end - first, bin_threads()) : 0;
}

/* As transform() and unpair_line() leave them. */
DEVICE_INLINE place fused_place(uint32_t slot)
{
    const pass last = last_pass();
    const uint32_t lower = (last.radix + 1) / 2;
    const uint32_t first = slot / last.radix * FUSED.team;
    const uint32_t k = slot % last.radix;
    const uint32_t ranks = ranks_between(first, butterflies(last));

    if (slot == last.rounds * last.radix)
        return {lower * butterflies(last), 1, false};
    if (SHAPE.paired && k >= lower)
        return {SHAPE.points - first - (last.radix - 1 - k) * butterflies(last), ranks, true};
    return {first + k * butterflies(last), ranks, false};
}

/* After cuFFT. Where it is paired, each odd slot has the mirror of the one before. */
DEVICE_INLINE place general_place(uint32_t slot)
{
    const uint32_t first = (SHAPE.paired ? slot / 2 : slot) * bin_threads();

    if (!SHAPE.paired)
        return {first, ranks_between(first, SHAPE.points), false};
    if (slot % 2)
        return {SHAPE.points - first, ranks_between(first, (SHAPE.points + 1) / 2), true};
    return {first, ranks_between(first, SHAPE.points / 2 + 1), false};
}

DEVICE_INLINE place place_of(uint32_t slot)
{
    const place local = FUSED.passes ? fused_place(slot) : general_place(slot);

    return {local.base * FUSED.earlier, local.ranks * FUSED.earlier, local.falls};
}

DEVICE_INLINE bool has_rank(const place &at, uint32_t rank)
{
    return is_under(0, rank, bin_threads() * FUSED.earlier, at.ranks);
}

struct slot_bin {
    uint32_t slot;
    uint32_t index; /* of X */
    int64_t bin;    /* of the output; so wide that its constant part can go into an address */
    bool is_kept;
    bool may_be_edge;
};

/* The second stage of a real line makes half of the columns. Their upper bins give the others'. */
DEVICE_INLINE slot_bin mirrored_bin(uint32_t slot, const place &at, uint32_t rank)
{
    const uint32_t made = at.base + rank;
    const bool is_upper = 2 * at.base > SHAPE.size ||
                          (2 * (at.base + at.ranks) > SHAPE.size && 2 * made > SHAPE.size);
    const uint32_t index = is_upper ? SHAPE.size - made : made;
    const bool is_repeated = is_upper && 2 * rank % FUSED.earlier == 0;

    return {slot, index, index - SHAPE.first_bin,
            has_rank(at, rank) && !is_repeated && index - SHAPE.first_bin < SHAPE.bins, true};
}

/* Most of this is known to the compiler, which so drops the work on bins that nobody keeps. */
DEVICE_INLINE slot_bin bin_in_slot(uint32_t slot, uint32_t rank)
{
    const place at = place_of(slot);

    if (SHAPE.mirrors)
        return mirrored_bin(slot, at, rank);

    const uint32_t least = at.falls ? at.base + 1 - at.ranks : at.base;
    const uint32_t least_bin = (least + SHAPE.size - SHAPE.first_bin) % SHAPE.size;
    const bool wraps = least_bin + at.ranks > SHAPE.size;
    const bool keeps_all = least_bin + at.ranks <= SHAPE.bins || SHAPE.bins == SHAPE.size;
    const bool keeps_none = least_bin >= SHAPE.bins && !wraps;
    uint32_t above = at.falls ? at.ranks - 1 - rank : rank;
    int64_t own = opaque(rank);
    int64_t bin = at.falls ? least_bin + at.ranks - 1 - own : least_bin + own;

    if (wraps && least_bin + above >= SHAPE.size)
        bin -= SHAPE.size;
    return {slot, least + above, bin,
            !keeps_none && has_rank(at, rank) && (keeps_all || (uint32_t)bin < SHAPE.bins),
            least == 0 || SHAPE.size / 2 - least < at.ranks};
}

/* One branch for each round, whose slots the same threads have. */
template <typename Body> DEVICE_INLINE void each_bin(uint32_t rank, Body body)
{
    const uint32_t together = FUSED.passes ? last_pass().radix : 1;

#pragma unroll
    for (uint32_t first = 0; first < slot_count(); first += together) {
        if (!has_rank(place_of(first), rank))
            continue;
#pragma unroll
        for (uint32_t slot = first; slot < min(first + together, slot_count()); slot++) {
            slot_bin at = bin_in_slot(slot, rank);

            if (at.is_kept)
                body(at);
        }
    }
}
