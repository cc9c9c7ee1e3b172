/* Reads codes of 8 or 16 bits, a vector at a time. */
#pragma once

#include "daemon/engine/cpu/plan.h"
#include "daemon/engine/cpu/vector.h"

/* A load at the line's end would read further than a piece allows, so it reads from a copy. */
SHARED_INLINE words load_last(size_t bytes, const char *from, size_t left)
{
    char copy[sizeof(words)] = {0};

    memcpy(copy, from, min_u64(left, sizeof(copy)));
    return words_widen(bytes, copy);
}

/* A word that has these bits in the place of each code. */
SHARED_INLINE uint32_t for_each_code(size_t bytes, uint32_t bits)
{
    return bits * (bytes == 1 ? 0x01010101 : 0x00010001);
}

/* A line's codes, to be read as counts: not yet shifted down, and counted from the least code. */
struct counter {
    size_t bytes;
    const char *codes;
    size_t end;
    uint32_t mask;
    uint32_t sign;
};

SHARED_INLINE struct counter counter_of(size_t bytes, const struct backend_plan *plan,
                                        const char *codes)
{
    const struct short_codes *format = &plan->short_codes;

    return (struct counter){bytes, codes, plan->line_floats, format->mask,
                            format->constant & format->mask};
}

/* Those from `at` on. Past the line's end they mean nothing. */
SHARED_INLINE words counts_at(const struct counter *counter, size_t at)
{
    const char *from = counter->codes + at * counter->bytes;
    words raw = __builtin_expect(at + LANES <= counter->end, true)
                    ? words_widen(counter->bytes, from)
                    : load_last(counter->bytes, from, (counter->end - at) * counter->bytes);

    return (raw & counter->mask) ^ counter->sign;
}
