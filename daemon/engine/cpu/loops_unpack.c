/* Turns packed codes into u16. */
#include "daemon/engine/cpu/loops.h"

/* Four codes take whole bytes in every packed format, and fit 64 bits both packed and unpacked. */
#define CELL_CODES 4
#define VECTOR_CODES (2 * (size_t)LANES)

typedef uint64_t cells __attribute__((vector_size(sizeof(floats))));

/* Whether two codes take three bytes. Each half of a cell then holds a pair, to be moved alike. */
SHARED_INLINE bool has_pairs(enum sample_type type)
{
    return code_bits_of(type) == 12;
}

/* A cell at the bottom of each lane. It reads up to 6 bytes past the last. */
SHARED_INLINE cells load_cells(enum sample_type type, const char *from)
{
    ptrdiff_t step = code_bits_of(type) * CELL_CODES / 8;
#ifdef __AVX2__
    const void *quads[LANES / QUAD];
    const int64_t first = has_pairs(type) ? 0x0605040303020100 : 0x0706050403020100;
    const int64_t second = first + 0x0101010101010101 * step;

    UNROLLED
    for (ptrdiff_t i = 0; i < LANES / QUAD; i++)
        quads[i] = from + 2 * i * step;
#ifdef __AVX512F__
    return (cells)_mm512_shuffle_epi8((__m512i)quads_load(quads, 1, 0),
                                      _mm512_set4_epi64(second, first, second, first));
#else
    return (cells)_mm256_shuffle_epi8((__m256i)quads_load(quads, 1, 0),
                                      _mm256_set_epi64x(second, first, second, first));
#endif
#else
    uint64_t low;
    uint64_t high;

    memcpy(&low, from, sizeof(low));
    memcpy(&high, from + step, sizeof(high));

    cells both = {low, high};

    return has_pairs(type) ? (both & UINT32_MAX) | both >> 24 << 32 : both;
#endif
}

/* Moves `count` bits from one place in each cell or pair to another, and clears the rest. */
SHARED_INLINE cells move_bits(enum sample_type type, cells packed, uint32_t from, uint32_t to,
                              uint32_t count)
{
    cells moved = to >= from ? packed << (to - from) : packed >> (from - to);
    uint64_t mask = ((UINT64_C(1) << count) - 1) << to;

    return moved & (has_pairs(type) ? mask | mask << 32 : mask);
}

/* Each format has a code's high bits together in one place, and its low bits in another. */
SHARED_INLINE cells unpack_code(enum sample_type type, cells packed, uint32_t which)
{
    uint32_t bits = sample_type_bits(type);
    uint32_t spare = bits - 8;
    uint32_t to = 16 * which;

    switch (type) {
    case SAMPLE_MONO10PACKED:
    case SAMPLE_MONO12PACKED:
        return move_bits(type, packed, 16 * which, to + spare, 8) |
               move_bits(type, packed, 8 + 4 * which, to, spare);
    case SAMPLE_RAW12:
        return move_bits(type, packed, 8 * which, to + spare, 8) |
               move_bits(type, packed, 16 + 4 * which, to, spare);
    case SAMPLE_RAW10:
    case SAMPLE_RAW14:
        return move_bits(type, packed, 8 * which, to + spare, 8) |
               move_bits(type, packed, 32 + spare * which, to, spare);
    case SAMPLE_S16_IIQQ:
        return move_bits(type, packed, bits * (uint32_t)iiqq_index(which), to, bits);
    case SAMPLE_MSB12:
        return which ? move_bits(type, packed, 8, to + 8, 4) | move_bits(type, packed, 16, to, 8)
                     : move_bits(type, packed, 0, to + 4, 8) | move_bits(type, packed, 12, to, 4);
    default:
        return move_bits(type, packed, bits * which, to, bits);
    }
}

SHARED_INLINE void unpack_vector(enum sample_type type, const char *from, uint32_t skip,
                                 uint16_t *to)
{
    cells packed = load_cells(type, from) >> skip;
    uint32_t count = has_pairs(type) ? 2 : CELL_CODES;
    cells codes = {0};

    UNROLLED
    for (uint32_t which = 0; which < count; which++)
        codes |= unpack_code(type, packed, which);
    floats_store(to, (floats)codes);
}

/* Vectors take neighbours from the start of a cell on. The rest go one by one. */
SHARED_INLINE void unpack_as(enum sample_type type, const char *data, uint64_t line_bit,
                             uint64_t index, size_t stride, size_t count, uint16_t *to)
{
    const size_t parts = sample_type_is_signed(type) ? 2 : 1; /* those are the complex ones */
    size_t singly = stride == parts ? min_u64(-index % CELL_CODES, count) : count;
    size_t i = 0;

    for (; i < singly; i++)
        to[i] = (uint16_t)fetch_code(type, false, data, line_bit,
                                     index + i / parts * stride + i % parts);

    const char *from = data + line_bit / 8 + (index + i) * code_bits_of(type) / 8;

    for (; i + VECTOR_CODES <= count; i += VECTOR_CODES) {
        unpack_vector(type, from, line_bit % 8, to + i);
        from += VECTOR_CODES * code_bits_of(type) / 8;
    }
    for (; i < count; i++)
        to[i] = (uint16_t)fetch_code(type, false, data, line_bit, index + i);
}

void unpack_codes(enum sample_type type, const void *data, uint64_t line_bit, uint64_t index,
                  size_t stride, size_t count, uint16_t *to)
{
    switch (type) {
#define TYPE(name)                                                                                 \
    case name:                                                                                     \
        return unpack_as(name, data, line_bit, index, stride, count, to);
        TYPE(SAMPLE_MONO10P)
        TYPE(SAMPLE_MONO12P)
        TYPE(SAMPLE_S12)
        TYPE(SAMPLE_MONO14P)
        TYPE(SAMPLE_MONO10PACKED)
        TYPE(SAMPLE_MONO12PACKED)
        TYPE(SAMPLE_RAW10)
        TYPE(SAMPLE_RAW12)
        TYPE(SAMPLE_RAW14)
        TYPE(SAMPLE_MSB12)
        TYPE(SAMPLE_S16_IIQQ)
#undef TYPE
    default:
        break;
    }
}
