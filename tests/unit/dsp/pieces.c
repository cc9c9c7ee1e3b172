/* A job's inputs or outputs in a test's memory, and what was written to them. */
#include "tests/unit/dsp/pieces.h"

#include <check.h>
#include <string.h>

#define USUAL_PIECES 16

static struct piece *add_piece(struct pieces *pieces, struct arena *arena, uint64_t bytes,
                               uint64_t lines)
{
    ck_assert_uint_lt(pieces->count, MAX_PIECES);
    pieces->items[pieces->count] = arena_take(arena, bytes, lines);
    pieces->lines += lines;
    return &pieces->items[pieces->count++];
}

void pieces_add_input(struct pieces *pieces, struct arena *arena, const struct contract *contract,
                      uint64_t lines, uint32_t skipped)
{
    add_piece(pieces, arena, geometry_bytes(&contract->input, skipped + lines), lines)->skipped =
        skipped;
}

void pieces_add_output(struct pieces *pieces, struct arena *arena, const struct contract *contract,
                       uint64_t lines)
{
    add_piece(pieces, arena, output_room(contract, &(struct piece){.lines = (uint32_t)lines}),
              lines);
}

uint32_t pieces_draw_lines(const struct pieces *pieces, struct dice *dice, uint64_t left,
                           uint64_t most)
{
    uint64_t least = divide_up(left, USUAL_PIECES - min_u64(pieces->count, USUAL_PIECES - 1));

    return roll_between(dice, min_u64(least, most), min_u64(left, most));
}

const char *pieces_line(const struct pieces *pieces, const struct geometry *geometry, uint64_t line)
{
    const struct piece *piece = pieces->items;

    for (; line >= piece->lines; piece++)
        line -= piece->lines;
    return (const char *)piece->data + geometry_bytes(geometry, piece->skipped + line);
}

size_t output_result_bytes(const struct contract *contract, const struct piece *output)
{
    uint32_t room = contract->list_lines;

    return geometry_bytes(&contract->output,
                          room ? min_u64(*list_found(output->data, room), room) : output->lines);
}

size_t output_room(const struct contract *contract, const struct piece *output)
{
    return contract->list_lines ? contract_output_bytes(contract)
                                : geometry_bytes(&contract->output, output->lines);
}

bool is_untouched(const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (((const uint8_t *)data)[i] != FILLER)
            return false;
    return true;
}

/* Which of two NaNs an operation passes on depends on the order that the compiler gave them. */
bool have_same_bits(enum sample_type type, const void *one, const void *other, size_t bytes)
{
    const uint32_t *words[] = {one, other};

    if (type != SAMPLE_F32)
        return memcmp(one, other, bytes) == 0;
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        if (words[0][i] != words[1][i] &&
            !(isnan(step_float_of_bits(words[0][i])) && isnan(step_float_of_bits(words[1][i]))))
            return false;
    return true;
}
