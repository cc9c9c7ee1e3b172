/* Packs values into the bytes of each format. */
#include "client/files/synthetic/pack.h"

#include "common/format/unpack.h"

/* ORs in `count` bits at bit `at`, least significant first. */
static void put_bits(unsigned char *data, uint64_t at, uint64_t value, unsigned count)
{
    value = (value & ((UINT64_C(1) << count) - 1)) << at % 8;
    for (data += at / 8; value; value >>= 8)
        *data++ |= (unsigned char)value;
}

/* The top 8 bits of each sample of a group, then the other bits of each. */
static void put_raw(unsigned char *data, size_t index, uint64_t value, unsigned bits, size_t group)
{
    unsigned low = bits - 8;
    size_t member = index % group;

    data += index / group * (group * bits / 8);
    data[member] = (unsigned char)(value >> low);
    put_bits(data + group, member * low, value, low);
}

/* Three bytes for two samples: the top 8 bits of each, with a nibble for each between them. */
static void put_gige(unsigned char *data, size_t index, uint64_t value, unsigned bits)
{
    unsigned low = bits - 8;

    data += index / 2 * 3;
    data[index % 2 * 2] = (unsigned char)(value >> low);
    put_bits(data + 1, index % 2 * 4, value, low);
}

static void put_msb12(unsigned char *data, size_t index, uint64_t value)
{
    data += index / 2 * 3 + index % 2;
    value <<= index % 2 ? 0 : 4;
    data[0] |= (unsigned char)(value >> 8);
    data[1] |= (unsigned char)value;
}

static void put_packed(enum sample_type type, unsigned char *data, size_t index, uint64_t value,
                       unsigned bits)
{
    switch (type) {
    case SAMPLE_MONO10PACKED:
    case SAMPLE_MONO12PACKED:
        put_gige(data, index, value, bits);
        break;
    case SAMPLE_RAW10:
    case SAMPLE_RAW14:
        put_raw(data, index, value, bits, 4);
        break;
    case SAMPLE_RAW12:
        put_raw(data, index, value, bits, 2);
        break;
    case SAMPLE_MSB12:
        put_msb12(data, index, value);
        break;
    case SAMPLE_S16_IIQQ:
        put_bits(data, iiqq_index(index) * bits, value, bits);
        break;
    default:
        put_bits(data, (uint64_t)index * bits, value, bits);
    }
}

void pack_values(struct format format, const uint64_t *values, size_t count, unsigned char *data)
{
    unsigned bits = format_value_bits(format);
    size_t size = bits / 8;

    if (format_is_packed(format)) {
        for (size_t i = 0; i < count; i++)
            put_packed(format.type, data, i, values[i], bits);
        return;
    }
    for (size_t i = 0; i < count; i++, data += size)
        for (size_t byte = 0; byte < size; byte++)
            data[format.big_endian ? size - 1 - byte : byte] =
                (unsigned char)(values[i] >> 8 * byte);
}

void pack_shift_bits(unsigned char *to, size_t to_bytes, const unsigned char *from,
                     size_t from_bytes, unsigned carry, unsigned shift)
{
    for (size_t i = 0; i < to_bytes; i++) {
        unsigned byte = i < from_bytes ? from[i] : 0;

        to[i] = (unsigned char)(byte << shift | carry);
        carry = byte >> (8 - shift);
    }
}
