/* Sample formats, and where the samples of a frame lie. */
#pragma once

#include "common/base/error.h"
#include "common/base/numbers.h"

#include <stdbool.h>
#include <stddef.h>

enum sample_type {
    SAMPLE_U8,
    SAMPLE_S8,
    SAMPLE_U16,
    SAMPLE_S16,
    SAMPLE_S24,
    SAMPLE_S32,
    SAMPLE_U32,
    SAMPLE_F32,
    SAMPLE_F64,
    /* Packed, least significant bit first. Only these may start a line inside a byte. */
    SAMPLE_MONO10P,
    SAMPLE_MONO12P,
    SAMPLE_MONO14P,
    /* Packed in groups of whole bytes. */
    SAMPLE_MONO10PACKED,
    SAMPLE_MONO12PACKED,
    SAMPLE_RAW10,
    SAMPLE_RAW12,
    SAMPLE_RAW14,
    SAMPLE_MSB12,
    /* Packed, signed, and complex only. */
    SAMPLE_S12,      /* laid out as mono12p */
    SAMPLE_S16_IIQQ, /* the I of two samples, and then their Q */
};

/* Unpacked types may be complex, and if they are over a byte, big-endian. */
struct format {
    enum sample_type type;
    bool is_complex; /* I, then Q, each of `type` */
    bool big_endian;
};

struct geometry {
    struct format format;
    uint32_t samples; /* a line, for each channel */
    uint32_t lines;   /* a frame, at most */
    uint32_t channels;
    bool planar;        /* a line holds its channels in turn */
    uint64_t line_bits; /* from the start of one line to the start of the next */
};

/* The bits of one code: of I or of Q, in a complex format. */
SHARED_INLINE uint32_t sample_type_bits(enum sample_type type)
{
    switch (type) {
    case SAMPLE_U8:
    case SAMPLE_S8:
        return 8;
    case SAMPLE_MONO10P:
    case SAMPLE_MONO10PACKED:
    case SAMPLE_RAW10:
        return 10;
    case SAMPLE_MONO12P:
    case SAMPLE_MONO12PACKED:
    case SAMPLE_RAW12:
    case SAMPLE_MSB12:
    case SAMPLE_S12:
        return 12;
    case SAMPLE_MONO14P:
    case SAMPLE_RAW14:
        return 14;
    case SAMPLE_U16:
    case SAMPLE_S16:
    case SAMPLE_S16_IIQQ:
        return 16;
    case SAMPLE_S24:
        return 24;
    case SAMPLE_F64:
        return 64;
    default:
        return 32;
    }
}

SHARED_INLINE bool sample_type_is_signed(enum sample_type type)
{
    return type == SAMPLE_S8 || type == SAMPLE_S16 || type == SAMPLE_S24 || type == SAMPLE_S32 ||
           type == SAMPLE_S12 || type == SAMPLE_S16_IIQQ;
}

/* The room that a code takes in a line. */
SHARED_INLINE uint32_t code_bits_of(enum sample_type type)
{
    return sample_type_bits(type == SAMPLE_MONO10PACKED ? SAMPLE_MONO12PACKED : type);
}

#define FORMAT_NAME_BYTES 16

/* Takes any name or alias, in any letter case. */
int format_parse(const char *name, struct format *format, struct error *error);

/* The same. Some aliases say how many low bits count (S24_LE: 24); the others give `*bits` 0. */
int format_parse_bits(const char *name, struct format *format, uint32_t *bits, struct error *error);

/* The one canonical name, such as "cs16be". */
const char *format_name(struct format format);

/* The name that format_parse_bits() reads as this format and these bits. */
const char *format_name_bits(struct format format, uint32_t bits);

/* Lists the aliases: the name of number `index`, or NULL past the last. */
const char *format_alias(size_t index);

/* The bits of one real value: of I alone in a complex format. */
uint32_t format_value_bits(struct format format);

/* The bits that one sample of one channel takes in a line, I and Q together. */
uint32_t format_sample_bits(struct format format);

/* The samples that share a run of whole bytes, of which a line must hold a whole number. */
uint32_t format_group_samples(struct format format);

bool format_is_float(struct format format);
bool format_is_signed(struct format format); /* floats too */
bool format_is_packed(struct format format);
bool format_equal(struct format a, struct format b);
bool geometry_equal(const struct geometry *a, const struct geometry *b);

/* The bytes that a frame of `lines` lines takes. */
SHARED_INLINE uint64_t geometry_bytes(const struct geometry *geometry, uint64_t lines)
{
    return divide_up(lines * geometry->line_bits, 8);
}
