/* A job's inputs or outputs in a test's memory, and what was written to them. */
#pragma once

#include "tests/unit/dsp/dice.h"

#define MAX_PIECES 128

struct pieces {
    struct piece items[MAX_PIECES];
    uint32_t count;
    uint64_t lines;
};

void pieces_add_input(struct pieces *pieces, struct arena *arena, const struct contract *contract,
                      uint64_t lines, uint32_t skipped);
/* Of a list, `lines` are those that are searched for it. */
void pieces_add_output(struct pieces *pieces, struct arena *arena, const struct contract *contract,
                       uint64_t lines);
/* The lines of the next piece, where `left` are still to come in pieces of up to `most`. */
uint32_t pieces_draw_lines(const struct pieces *pieces, struct dice *dice, uint64_t left,
                           uint64_t most);

const char *pieces_line(const struct pieces *pieces, const struct geometry *geometry,
                        uint64_t line);

/* Of an output: its lines, or the detections on its list. */
size_t output_result_bytes(const struct contract *contract, const struct piece *output);
/* Those, and the rest of a list's room. */
size_t output_room(const struct contract *contract, const struct piece *output);

bool is_untouched(const void *data, size_t bytes);
/* Of results of `type`. One NaN counts as the same as another. */
bool have_same_bits(enum sample_type type, const void *one, const void *other, size_t bytes);
