/* Turns codes of any format and layout into floats: first side by side, then in one loop. */
#include "daemon/engine/cpu/loops.h"

#define CELL_CODES 4

/* From four packed codes, at the bottom of `cell`, to four u16. */
SHARED_INLINE uint64_t unpack_cell(enum sample_type type, uint64_t cell)
{
    uint32_t bits = sample_type_bits(type);
    uint64_t codes = 0;

#pragma GCC unroll 4
    for (uint32_t which = 0; which < CELL_CODES; which++) {
        uint64_t code;

        if (type == SAMPLE_MONO10P || type == SAMPLE_MONO12P || type == SAMPLE_MONO14P)
            code = cell >> bits * which & ((1U << bits) - 1);
        else if (type == SAMPLE_RAW10 || type == SAMPLE_RAW14)
            code = unpack_quad(type, (uint32_t)cell, (uint32_t)(cell >> 32), which);
        else
            code = unpack_pair(type, (uint32_t)(cell >> which / 2 * 24), which % 2);
        codes |= code << 16 * which;
    }
    return codes;
}

/* Spreading the bytes to one cell a lane comes first, because only then can the rest vectorise. */
SHARED_INLINE const void *unpack_neighbours(enum sample_type type, const struct workspace *space,
                                            const struct excerpt *excerpt, uint64_t index)
{
    size_t cell_bytes = code_bits_of(type) * CELL_CODES / 8;
    size_t count = divide_up(index % CELL_CODES + excerpt->count, CELL_CODES);
    const char *from =
        (const char *)excerpt->data + excerpt->line_bit / 8 + index / CELL_CODES * cell_bytes;
    uint32_t skip = excerpt->line_bit % 8;
    uint64_t *restrict cells = space->cells;
    char *restrict codes = space->codes;

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(&cells[i], from + i * cell_bytes, sizeof(*cells));
    for (size_t i = 0; i < count; i++) {
        uint64_t four = unpack_cell(type, cells[i] >> skip);

        memcpy(codes + i * sizeof(four), &four, sizeof(four));
    }
    return codes + index % CELL_CODES * sizeof(uint16_t);
}

SHARED_INLINE const void *unpack_as(enum sample_type type, const struct workspace *space,
                                    const struct excerpt *excerpt, uint64_t index, size_t stride)
{
    uint16_t *restrict codes = space->codes;

    if (stride == 1)
        return unpack_neighbours(type, space, excerpt, index);
    for (size_t i = 0; i < excerpt->count; i++)
        codes[i] =
            (uint16_t)fetch_code(type, false, excerpt->data, excerpt->line_bit, index + i * stride);
    return codes;
}

/* Gives packed codes as u16. */
static const void *unpack(enum sample_type type, const struct workspace *space,
                          const struct excerpt *excerpt, uint64_t index, size_t stride)
{
    switch (type) {
    case SAMPLE_MONO10P:
        return unpack_as(SAMPLE_MONO10P, space, excerpt, index, stride);
    case SAMPLE_MONO12P:
        return unpack_as(SAMPLE_MONO12P, space, excerpt, index, stride);
    case SAMPLE_MONO14P:
        return unpack_as(SAMPLE_MONO14P, space, excerpt, index, stride);
    case SAMPLE_MONO10PACKED:
        return unpack_as(SAMPLE_MONO10PACKED, space, excerpt, index, stride);
    case SAMPLE_MONO12PACKED:
        return unpack_as(SAMPLE_MONO12PACKED, space, excerpt, index, stride);
    case SAMPLE_RAW10:
        return unpack_as(SAMPLE_RAW10, space, excerpt, index, stride);
    case SAMPLE_RAW12:
        return unpack_as(SAMPLE_RAW12, space, excerpt, index, stride);
    case SAMPLE_RAW14:
        return unpack_as(SAMPLE_RAW14, space, excerpt, index, stride);
    default:
        return unpack_as(SAMPLE_MSB12, space, excerpt, index, stride);
    }
}

SHARED_INLINE void gather_every(size_t stride, size_t size, const char *restrict from, size_t count,
                                char *restrict to)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * stride * size, size);
}

SHARED_INLINE void gather_sized(size_t size, size_t stride, const char *from, size_t count,
                                char *to)
{
    if (stride == 2)
        gather_every(2, size, from, count, to);
    else if (stride == 4)
        gather_every(4, size, from, count, to);
    else
        gather_every(stride, size, from, count, to);
}

/* Copies every stride-th sample of `size` bytes. */
static void gather(size_t size, size_t stride, const char *from, size_t count, char *to)
{
    switch (size) {
    case 1:
        return gather_sized(1, stride, from, count, to);
    case 2:
        return gather_sized(2, stride, from, count, to);
    case 3:
        return gather_every(stride, 3, from, count, to);
    case 4:
        return gather_sized(4, stride, from, count, to);
    case 8:
        return gather_every(stride, 8, from, count, to);
    default:
        return gather_every(stride, 16, from, count, to);
    }
}

/* fetch_code() for unpacked codes, with loads of their own width, which vectorise. */
SHARED_INLINE uint32_t fetch_narrow(enum sample_type type, bool big_endian, const uint8_t *codes,
                                    size_t index)
{
    uint16_t half;
    uint32_t word;

    switch (sample_type_bits(type)) {
    case 8:
        return codes[index];
    case 16:
        memcpy(&half, codes + index * sizeof(half), sizeof(half));
        return big_endian ? __builtin_bswap16(half) : half;
    case 24:
        codes += 3 * index;
        word = (uint32_t)codes[0] | (uint32_t)codes[1] << 8 | (uint32_t)codes[2] << 16;
        return big_endian ? swap_bytes(word) >> 8 : word;
    default:
        memcpy(&word, codes + index * sizeof(word), sizeof(word));
        return big_endian ? swap_bytes(word) : word;
    }
}

SHARED_INLINE double fetch_f64(bool big_endian, const uint8_t *codes, size_t index)
{
    uint64_t bits;
    double value;

    memcpy(&bits, codes + index * sizeof(bits), sizeof(bits));
    bits = big_endian ? __builtin_bswap64(bits) : bits;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

SHARED_INLINE void decode_ordered(enum sample_type type, bool big_endian,
                                  struct step_decoder decoder, const uint8_t *restrict codes,
                                  size_t count, float *restrict to)
{
    for (size_t i = 0; i < count; i++)
        to[i] = type == SAMPLE_F64
                    ? step_level_wide(&decoder, fetch_f64(big_endian, codes, i))
                    : step_decode(type, &decoder, fetch_narrow(type, big_endian, codes, i));
}

SHARED_INLINE void decode_as(enum sample_type type, bool big_endian,
                             const struct step_decoder *decoder, const void *codes, size_t count,
                             float *to)
{
    if (big_endian && sample_type_bits(type) > 8)
        decode_ordered(type, true, *decoder, codes, count, to);
    else
        decode_ordered(type, false, *decoder, codes, count, to);
}

static void decode(struct format format, const struct step_decoder *decoder, const void *codes,
                   size_t count, float *to)
{
    switch (format.type) {
    case SAMPLE_U8:
        return decode_as(SAMPLE_U8, format.big_endian, decoder, codes, count, to);
    case SAMPLE_S8:
        return decode_as(SAMPLE_S8, format.big_endian, decoder, codes, count, to);
    case SAMPLE_S16:
        return decode_as(SAMPLE_S16, format.big_endian, decoder, codes, count, to);
    case SAMPLE_S24:
        return decode_as(SAMPLE_S24, format.big_endian, decoder, codes, count, to);
    case SAMPLE_S32:
        return decode_as(SAMPLE_S32, format.big_endian, decoder, codes, count, to);
    case SAMPLE_U32:
        return decode_as(SAMPLE_U32, format.big_endian, decoder, codes, count, to);
    case SAMPLE_F32:
        return decode_as(SAMPLE_F32, format.big_endian, decoder, codes, count, to);
    case SAMPLE_F64:
        return decode_as(SAMPLE_F64, format.big_endian, decoder, codes, count, to);
    default: /* u16, and whatever was packed */
        return decode_as(SAMPLE_U16, format.big_endian, decoder, codes, count, to);
    }
}

void decode_samples(const struct backend_plan *plan, const struct workspace *space,
                    const struct step_decoder *decoder, const struct excerpt *excerpt, float *to)
{
    const struct geometry *input = &plan->recipe->contract.input;
    uint64_t index = code_index(input, decoder->channel, excerpt->first);
    size_t stride = input->planar ? 1 : input->channels;
    const void *codes;

    if (format_is_packed(input->format)) {
        codes = unpack(input->format.type, space, excerpt, index, stride);
    } else {
        size_t size = sample_type_bits(input->format.type) / 8;

        codes = (const char *)excerpt->data + excerpt->line_bit / 8 + index * size;
        if (stride > 1) {
            gather(size * plan->components, stride, codes, excerpt->count, space->codes);
            codes = space->codes;
        }
    }
    decode(input->format, decoder, codes, (size_t)excerpt->count * plan->components, to);
}
