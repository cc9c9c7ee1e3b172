/* A place in a list of pieces. It moves only forward, and past a piece's end only when settled. */
#pragma once

#include "common/contract/part.h"

struct cursor {
    const struct piece *piece;
    uint64_t line;
    uint64_t sample;
};

static inline void cursor_settle(struct cursor *cursor)
{
    while (cursor->line >= cursor->piece->lines) {
        cursor->line -= cursor->piece->lines;
        cursor->piece++;
    }
}

static inline void cursor_skip(struct cursor *cursor, uint64_t samples, uint32_t line_samples)
{
    if (samples == line_samples) {
        cursor->line++;
        return;
    }
    cursor->sample += samples;
    if (cursor->sample >= line_samples) {
        cursor->line += cursor->sample / line_samples;
        cursor->sample %= line_samples;
    }
}

/* Where its line starts, in bits from its piece's data. */
static inline uint64_t cursor_line_bit(const struct cursor *cursor, const struct geometry *geometry)
{
    return piece_line_bit(cursor->piece, geometry->line_bits, cursor->line);
}
