/* Cuts a run of bytes into frames of whole lines. */
#pragma once

#include "client/files/read/reader.h"
#include "common/format/format.h"

/* Give the first four, and zero the rest. */
struct framer {
    uint64_t line_bits;
    uint32_t frame_lines;
    uint64_t frame_stride;    /* in bytes; 0: lines follow each other bit by bit */
    uint64_t least_last_bits; /* a last line with so many is filled up; 0: it is left out */

    uint64_t total_lines; /* or SIZE_UNKNOWN */
    uint64_t lines_read;
    bool ended;
    int64_t left_out_bits; /* once it has ended: after the last line, or less than 0 if filled */
    /* The top of the last byte read, where the next frame begins inside it. */
    unsigned carry;
    unsigned carry_bits;
};

/* Whether only padding after each frame explains a file of this size. */
bool framer_size_shows_padding(uint64_t line_bits, uint32_t frame_lines, uint64_t bytes);

void framer_measure(struct framer *framer, uint64_t bytes);

/* Reads a frame into `data`. Returns its lines, or 0. With the last it reads `reader` to its end.
 */
int64_t framer_read(struct framer *framer, struct reader *reader, void *data, struct error *error);
