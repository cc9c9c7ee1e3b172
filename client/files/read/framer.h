/* Cuts a run of bytes into frames of whole lines. */
#pragma once

#include "client/files/read/reader.h"
#include "common/format/format.h"

struct framer {
    uint64_t line_bits;
    uint32_t frame_lines;
    bool padded_frames;     /* each frame begins on a byte; else lines follow bit by bit */
    uint64_t total_lines;   /* or SIZE_UNKNOWN */
    uint64_t left_out_bits; /* after the last whole line; of a pipe, known at its end */
    uint64_t lines_read;    /* set this and `carry_bits` to 0 to rewind */
    bool ended;
    /* The top of the last byte read, where the next frame begins inside it. */
    unsigned carry;
    unsigned carry_bits;
};

/* Whether only padding after each frame explains a file of this size. */
bool framer_size_shows_padding(uint64_t line_bits, uint32_t frame_lines, uint64_t bytes);

/* Give `line_bits`, `frame_lines` and `padded_frames`, and zero the rest. */
void framer_measure(struct framer *framer, uint64_t bytes);

/* Reads a frame into `data`. Returns its lines, which are 0 at the end. */
int64_t framer_read(struct framer *framer, struct reader *reader, void *data, struct error *error);
