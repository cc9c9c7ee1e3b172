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

/*
 * Runs `statement` for each vector of a line. `counts` are its codes from `at` on, not yet shifted
 * down, and counted from the least code.
 */
#define FOR_EACH_COUNTS(plan, bytes, codes, at, counts, statement)                                 \
    do {                                                                                           \
        const size_t end_ = (plan)->line_floats;                                                   \
        const uint32_t mask_ = (plan)->short_codes.mask;                                           \
        const uint32_t sign_ = (plan)->short_codes.constant & mask_;                               \
        size_t at = 0;                                                                             \
        words counts;                                                                              \
                                                                                                   \
        for (; at + LANES <= end_; at += LANES) {                                                  \
            counts = (words_widen(bytes, (codes) + at * (bytes)) & mask_) ^ sign_;                 \
            statement;                                                                             \
        }                                                                                          \
        if (at < end_) {                                                                           \
            counts =                                                                               \
                (load_last(bytes, (codes) + at * (bytes), (end_ - at) * (bytes)) & mask_) ^ sign_; \
            statement;                                                                             \
        }                                                                                          \
    } while (0)
