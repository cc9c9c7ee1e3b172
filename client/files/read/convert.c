/* Converts float16, 64-bit integers and companded bytes as they are read, and byte order. */
#include "client/files/read/convert.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (64 * KIB)

static const struct {
    size_t from_bytes;
    size_t to_bytes;
} conversions[] = {
    [CONVERT_FLOAT16] = {2, sizeof(float)},
    [CONVERT_INT64] = {8, sizeof(double)},
    [CONVERT_UINT64] = {8, sizeof(double)},
    [CONVERT_CODES] = {1, sizeof(int16_t)},
};

struct converter {
    struct reader reader;
    enum conversion conversion;
    bool big_endian;
    int16_t table[BYTE_CODES];
    unsigned char chunk[CHUNK_BYTES];
};

static float from_float16(uint64_t item)
{
    enum {
        FRACTION_BITS = 10,
        ONE = 1 << FRACTION_BITS,
        TOP = 31,
        BIAS = 15,
        SIGN = 1 << 15
    };
    int exponent = (int)(item >> FRACTION_BITS) & TOP;
    int fraction = (int)item & (ONE - 1);
    float size;

    if (exponent == TOP)
        size = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        size = ldexpf((float)fraction, 1 - BIAS - FRACTION_BITS);
    else
        size = ldexpf((float)(ONE + fraction), exponent - BIAS - FRACTION_BITS);
    return item & SIGN ? -size : size;
}

static bool from_integer(uint64_t item, bool is_signed, double *value)
{
    bool negative = is_signed && item > INT64_MAX;
    uint64_t size = negative ? -item : item;
    double rounded = (double)size;

    *value = negative ? -rounded : rounded;
    return rounded < 0x1p64 && (uint64_t)rounded == size;
}

static bool convert_item(const struct converter *converter, const unsigned char *from, void *to)
{
    size_t size = conversions[converter->conversion].from_bytes;
    uint64_t item = 0;

    for (size_t i = 0; i < size; i++)
        item = item << 8 | from[converter->big_endian ? i : size - 1 - i];
    if (converter->conversion == CONVERT_CODES)
        *(int16_t *)to = converter->table[item];
    else if (converter->conversion == CONVERT_FLOAT16)
        *(float *)to = from_float16(item);
    else
        return from_integer(item, converter->conversion == CONVERT_INT64, to);
    return true;
}

static int64_t read_converted(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct converter *converter = (struct converter *)reader;
    size_t from_bytes = conversions[converter->conversion].from_bytes;
    size_t to_bytes = conversions[converter->conversion].to_bytes;
    size_t done = 0;

    while (size - done >= to_bytes) {
        size_t wanted = min_u64((size - done) / to_bytes * from_bytes, CHUNK_BYTES);
        int64_t got = reader->from->read(reader->from, converter->chunk, wanted, error);

        if (got < 0)
            return got;
        for (size_t at = 0; at + from_bytes <= (size_t)got; at += from_bytes, done += to_bytes)
            if (!convert_item(converter, converter->chunk + at, (char *)data + done))
                return error_set(error, -ERANGE,
                                 "an %s item is beyond 2^53, where float64 would round it; save "
                                 "the array as float64 if that is acceptable",
                                 converter->conversion == CONVERT_INT64 ? "int64" : "uint64");
        if ((size_t)got < wanted)
            break;
    }
    return (int64_t)done;
}

struct reader *convert_new(enum conversion conversion, bool big_endian,
                           const int16_t table[BYTE_CODES])
{
    struct converter *converter = calloc(1, sizeof *converter);

    if (!converter)
        return NULL;
    converter->reader = (struct reader){.read = read_converted};
    converter->conversion = conversion;
    converter->big_endian = big_endian;
    if (table)
        memcpy(converter->table, table, sizeof converter->table);
    return &converter->reader;
}

void convert_byte_order(void *data, size_t bytes, size_t value_bytes)
{
    uint16_t halves __attribute__((vector_size(16)));
    unsigned char *at = data;
    size_t done = 0;

    for (; value_bytes == sizeof halves[0] && done + sizeof halves <= bytes;
         done += sizeof halves) {
        memcpy(&halves, at + done, sizeof halves);
        halves = halves << 8 | halves >> 8;
        memcpy(at + done, &halves, sizeof halves);
    }
    for (; done + value_bytes <= bytes; done += value_bytes)
        for (size_t low = done, high = done + value_bytes - 1; low < high; low++, high--) {
            unsigned char byte = at[low];

            at[low] = at[high];
            at[high] = byte;
        }
}
