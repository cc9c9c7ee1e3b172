/*
 * Weights the segments of lines and adds them. Every line takes its taps in their order, so that
 * its bits do not depend on its neighbours.
 */
#include "daemon/engine/cpu/complexes.h"
#include "daemon/engine/cpu/taps.h"

#define TAPS_AT_ONCE 4    /* their weights stay in registers, beside the sums */
#define MOST_LONE_LINES 2 /* for more, SLIDING_LINES at once are faster */

_Static_assert(SLIDING_LINES >= GAPLESS_LINES * GAPLESS_VECTORS, "a tile's sums have room");

/* Its shape, and what it is made of. It is a constant, which leaves no branch. */
struct tile {
    size_t lines;
    size_t vectors;
    size_t item_bytes;
    enum origins kind;
};

SHARED_INLINE floats items_at(struct tile tile, const char *segment, size_t at)
{
    const char *from = segment + at * tile.item_bytes;

    if (tile.item_bytes == sizeof(float))
        return floats_load(from);
    return __builtin_convertvector(indices_widen(tile.item_bytes, from), floats);
}

/* For lines that begin a segment apart, so that each load serves several. */
SHARED_INLINE void slide_taps(struct tile tile, size_t taps, const struct filter *filter,
                              size_t first, size_t at, const float *weights, floats *sums)
{
    floats held[TAPS_AT_ONCE];

    UNROLLED
    for (size_t tap = 0; tap < taps; tap++)
        held[tap] = floats_load(weights + (first + tap) * LANES);
    UNROLLED
    for (size_t segment = 0; segment < tile.lines + taps - 1; segment++) {
        floats x = items_at(tile, filter->segments[first + segment], at);

        if (tile.kind == COMMON_ORIGIN)
            x -= filter->origins[0];
        /* Or the compiler loads all segments first, and keeps the sums in memory. */
        __asm__ volatile("" ::: "memory");
        UNROLLED
        for (size_t tap = 0; tap < taps; tap++) {
            size_t line = segment - tap;

            if (segment >= tap && line < tile.lines)
                sums[line] = floats_fma(tile.kind == OWN_ORIGINS ? x - filter->origins[line] : x,
                                        held[tap], sums[line]);
        }
    }
}

/* For lines that begin anywhere, and share only the weights. */
SHARED_INLINE void add_tap(struct tile tile, const struct filter *filter, size_t tap, size_t at,
                           const float *weights, floats *sums)
{
    UNROLLED
    for (size_t vector = 0; vector < tile.vectors; vector++) {
        floats weight = floats_load_once(weights + (tap * tile.vectors + vector) * LANES);

        UNROLLED
        for (size_t line = 0; line < tile.lines; line++, sums++) {
            const char *from = filter->segments[tap * tile.lines + line] + at * tile.item_bytes;

            /* Or the compiler keeps an index for each vector, some of them in memory. */
            __asm__("" : "+r"(from));

            floats x = items_at(tile, from, vector * LANES);

            *sums = floats_fma(tile.kind == NO_ORIGIN
                                   ? x
                                   : x - filter->origins[tile.kind == OWN_ORIGINS ? line : 0],
                               weight, *sums);
        }
    }
}

SHARED_INLINE void add_shifts(struct tile tile, const struct shifts *shifts, size_t at,
                              floats *sums)
{
    const float *weights = shifts->weights + at * shifts->count;

    for (size_t shift = 0; shift < shifts->count; shift++, weights += tile.vectors * LANES) {
        UNROLLED
        for (size_t i = 0; i < tile.vectors * tile.lines; i++)
            sums[i] =
                floats_fma(pair_in_turn(&shifts->factors[shift * SLIDING_LINES + i % tile.lines]),
                           floats_load(weights + i / tile.lines * LANES), sums[i]);
    }
}

SHARED_INLINE void store_tile(struct tile tile, const struct filter *filter, floats *sums,
                              float *to)
{
    if (tile.item_bytes < sizeof(float) && filter->scale != 1) {
        UNROLLED
        for (size_t i = 0; i < tile.vectors * tile.lines; i++)
            sums[i] *= filter->scale;
    }
    UNROLLED
    for (size_t line = 0; line < tile.lines; line++, to += filter->pitch) {
        /* Or the compiler keeps a pointer for each line, most of them in memory. */
        __asm__("" : "+r"(to));
        UNROLLED
        for (size_t vector = 0; vector < tile.vectors; vector++)
            floats_store(to + vector * LANES, sums[vector * tile.lines + line]);
    }
}

SHARED_INLINE void sum_tiles(struct tile tile, const struct filter filter)
{
    const struct filter_bank bank = *filter.bank;
    bool slides = tile.vectors == 1;

    for (size_t at = 0; at < bank.floats; at += tile.vectors * LANES) {
        const float *weights = bank.weights + at * bank.taps;
        floats sums[SLIDING_LINES] = {0}; /* for each vector, of each line */
        size_t tap = 0;

        if (filter.shifts.count)
            add_shifts(tile, &filter.shifts, at, sums);
        for (; slides && tap + TAPS_AT_ONCE <= bank.taps; tap += TAPS_AT_ONCE)
            slide_taps(tile, TAPS_AT_ONCE, &filter, tap, at, weights, sums);
        for (; tap < bank.taps; tap++)
            slides ? slide_taps(tile, 1, &filter, tap, at, weights, sums)
                   : add_tap(tile, &filter, tap, at, weights, sums);
        store_tile(tile, &filter, sums, filter.sums + at);
    }
    for (size_t line = 0; line < tile.lines; line++)
        row_store(filter.sums + line * filter.pitch + bank.floats, (struct complexes){0});
}

SHARED_INLINE void sum_items(size_t bytes, enum origins kind, struct filter filter, size_t count)
{
    if (filter.bank->is_gapless)
        return sum_tiles((struct tile){GAPLESS_LINES, GAPLESS_VECTORS, bytes, kind}, filter);
    if (count > MOST_LONE_LINES)
        return sum_tiles((struct tile){SLIDING_LINES, 1, bytes, kind}, filter);
    for (; count > 0; count--, filter.segments++, filter.sums += filter.pitch) {
        sum_tiles((struct tile){1, 1, bytes, kind}, filter);
        filter.origins = filter.origins ? filter.origins + 1 : NULL;
        filter.shifts.factors = filter.shifts.factors ? filter.shifts.factors + 1 : NULL;
    }
}

SHARED_INLINE void sum_bytes(size_t bytes, const struct filter *filter, size_t count)
{
    if (filter->kind == NO_ORIGIN)
        sum_items(bytes, NO_ORIGIN, *filter, count);
    else if (filter->kind == COMMON_ORIGIN && bytes < sizeof(float))
        sum_items(bytes, COMMON_ORIGIN, *filter, count);
    else
        sum_items(bytes, OWN_ORIGINS, *filter, count);
}

void sum_taps(const struct filter *filter, size_t count)
{
    if (filter->bank->is_gapless && filter->bank->lines < GAPLESS_LINES)
        sum_tiles((struct tile){1, GAPLESS_VECTORS, sizeof(float), NO_ORIGIN}, *filter);
    else if (filter->bank->item_bytes == sizeof(int8_t))
        sum_bytes(sizeof(int8_t), filter, count);
    else if (filter->bank->item_bytes == sizeof(int16_t))
        sum_bytes(sizeof(int16_t), filter, count);
    else
        sum_bytes(sizeof(float), filter, count);
}
