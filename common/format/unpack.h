/* Fetches the raw code of one sample, in any format, for host and device code. */
#pragma once

#include "common/format/format.h"

#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "sigpipe runs on little-endian processors only"
#endif

/* Which code of its line a sample is. In a complex format that is its I, and its Q is the next. */
SHARED_INLINE uint64_t code_index(const struct geometry *input, uint32_t channel, uint32_t sample)
{
    uint64_t index = input->planar ? (uint64_t)channel * input->samples + sample
                                   : (uint64_t)sample * input->channels + channel;

    return input->format.is_complex ? 2 * index : index;
}

SHARED_INLINE uint32_t low_bits(uint32_t word, uint32_t count)
{
    return word & (0xffffffffU >> (32 - count));
}

SHARED_INLINE uint32_t swap_bytes(uint32_t word)
{
#ifdef __CUDA_ARCH__
    return __byte_perm(word, 0, 0x0123);
#else
    return __builtin_bswap32(word);
#endif
}

/*
 * A word whose low `count` bits are those from bit `bit` of `data`; the rest mean nothing. They
 * must lie within four bytes. `data` is aligned to 4, and 3 bytes past those bits can be read.
 * Everything is unpacked from such words, because one nvcc miscompiled masks and shifts of bytes.
 */
SHARED_INLINE uint32_t load_bits(const void *data, uint64_t bit, uint32_t count)
{
#ifdef __CUDA_ARCH__
    const uint32_t *words = (const uint32_t *)data + bit / 32;
    uint32_t skip = (uint32_t)bit % 32;

    return __funnelshift_r(words[0], skip + count > 32 ? words[1] : 0, skip);
#else
    uint32_t word;

    (void)count;
    memcpy(&word, (const char *)data + bit / 8, sizeof(word));
    return word >> bit % 8;
#endif
}

/* Code `which`, 0 or 1, of the three bytes at the bottom of `group`. */
SHARED_INLINE uint32_t unpack_pair(enum sample_type type, uint32_t group, uint32_t which)
{
    switch (type) {
    case SAMPLE_MONO10PACKED:
        return (group >> 16 * which & 0xff) << 2 | (group >> (8 + 4 * which) & 0x3);
    case SAMPLE_MONO12PACKED:
        return (group >> 16 * which & 0xff) << 4 | (group >> (8 + 4 * which) & 0xf);
    case SAMPLE_RAW12:
        return (group >> 8 * which & 0xff) << 4 | (group >> (16 + 4 * which) & 0xf);
    default: /* SAMPLE_MSB12 */
        return swap_bytes(group) >> (20 - 12 * which) & 0xfff;
    }
}

/* Code `which`, 0 to 3, of raw10 or raw14: four high bytes, then the low bits of all four. */
SHARED_INLINE uint32_t unpack_quad(enum sample_type type, uint32_t high, uint32_t low,
                                   uint32_t which)
{
    uint32_t spare = sample_type_bits(type) - 8;

    return (high >> 8 * which & 0xff) << spare | low_bits(low >> spare * which, spare);
}

/* Where cs16iiqq stores code `index`: I0 Q0 I1 Q1 lie as I0 I1 Q0 Q1. */
SHARED_INLINE uint64_t iiqq_index(uint64_t index)
{
    return index / 4 * 4 + index % 2 * 2 + index / 2 % 2;
}

/*
 * Code `index` of the line that starts at bit `line_bit` of `data` (its number times line_bits),
 * zero-extended; of f32, its bits. Not for f64. A constant `type` leaves no branch.
 */
SHARED_INLINE uint32_t fetch_code(enum sample_type type, bool big_endian, const void *data,
                                  uint64_t line_bit, uint64_t index)
{
    uint32_t bits = sample_type_bits(type);

    switch (type) {
    case SAMPLE_MONO10PACKED:
    case SAMPLE_MONO12PACKED:
    case SAMPLE_RAW12:
    case SAMPLE_MSB12:
        return unpack_pair(type, load_bits(data, line_bit + index / 2 * 24, 24),
                           (uint32_t)index % 2);
    case SAMPLE_RAW10:
    case SAMPLE_RAW14: {
        uint64_t group = line_bit + index / 4 * 4 * bits;

        return unpack_quad(type, load_bits(data, group, 32),
                           load_bits(data, group + 32, 4 * bits - 32), (uint32_t)index % 4);
    }
    case SAMPLE_S16_IIQQ:
        return low_bits(load_bits(data, line_bit + iiqq_index(index) * bits, bits), bits);
    default: {
        uint32_t word = load_bits(data, line_bit + index * bits, bits);

        return big_endian ? swap_bytes(word) >> (32 - bits) : low_bits(word, bits);
    }
    }
}

SHARED_INLINE double fetch_code_f64(bool big_endian, const void *data, uint64_t line_bit,
                                    uint64_t index)
{
    uint32_t first = load_bits(data, line_bit + index * 64, 32);
    uint32_t second = load_bits(data, line_bit + index * 64 + 32, 32);
    uint64_t bits = big_endian ? (uint64_t)swap_bytes(first) << 32 | swap_bytes(second)
                               : (uint64_t)second << 32 | first;
    double value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}
