/* The names of the sample formats, their aliases and their sizes. */
#include "common/format/format.h"

#include "common/text/spelling.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

struct type_facts {
    uint8_t group_samples;
    const char *names[2][2]; /* [is_complex][big_endian]; NULL where there is no such format */
};

static const struct type_facts types[] = {
    [SAMPLE_U8] = {1, {{"u8"}, {"cu8"}}},
    [SAMPLE_S8] = {1, {{"s8"}, {"cs8"}}},
    [SAMPLE_U16] = {1, {{"u16", "u16be"}, {"cu16", "cu16be"}}},
    [SAMPLE_S16] = {1, {{"s16", "s16be"}, {"cs16", "cs16be"}}},
    [SAMPLE_S24] = {1, {{"s24", "s24be"}, {"cs24", "cs24be"}}},
    [SAMPLE_S32] = {1, {{"s32", "s32be"}, {"cs32", "cs32be"}}},
    [SAMPLE_U32] = {1, {{"u32", "u32be"}, {"cu32", "cu32be"}}},
    [SAMPLE_F32] = {1, {{"f32", "f32be"}, {"cf32", "cf32be"}}},
    [SAMPLE_F64] = {1, {{"f64", "f64be"}, {"cf64", "cf64be"}}},
    [SAMPLE_MONO10P] = {1, {{"mono10p"}}},
    [SAMPLE_MONO12P] = {1, {{"mono12p"}}},
    [SAMPLE_MONO14P] = {1, {{"mono14p"}}},
    [SAMPLE_MONO10PACKED] = {2, {{"mono10packed"}}},
    [SAMPLE_MONO12PACKED] = {2, {{"mono12packed"}}},
    [SAMPLE_RAW10] = {4, {{"raw10"}}},
    [SAMPLE_RAW12] = {2, {{"raw12"}}},
    [SAMPLE_RAW14] = {4, {{"raw14"}}},
    [SAMPLE_MSB12] = {2, {{"msb12"}}},
    [SAMPLE_S12] = {1, {{NULL}, {"cs12"}}},
    [SAMPLE_S16_IIQQ] = {2, {{NULL}, {"cs16iiqq"}}},
};

struct alias {
    const char *name;
    const char *canonical;
    uint32_t bits;
};

/* clang-format off */
/* GenICam stores a mosaic's pixels as it does grey ones. */
#define BAYER(order) \
    {"Bayer" order "8", "u8", 0}, {"Bayer" order "10", "u16", 10}, {"Bayer" order "12", "u16", 12}, \
    {"Bayer" order "14", "u16", 14}, {"Bayer" order "16", "u16", 0}, \
    {"Bayer" order "10p", "mono10p", 0}, {"Bayer" order "12p", "mono12p", 0}, \
    {"Bayer" order "14p", "mono14p", 0}, {"Bayer" order "10Packed", "mono10packed", 0}, \
    {"Bayer" order "12Packed", "mono12packed", 0}

static const struct alias aliases[] = {
    /* One byte has no order. */
    {"u8be", "u8", 0}, {"s8be", "s8", 0}, {"cu8be", "cu8", 0}, {"cs8be", "cs8", 0},
    /* SigMF */
    {"ru8", "u8", 0}, {"ri8", "s8", 0}, {"ci8", "cs8", 0},
    {"ru16_le", "u16", 0}, {"ru16_be", "u16be", 0}, {"ri16_le", "s16", 0}, {"ri16_be", "s16be", 0},
    {"ru32_le", "u32", 0}, {"ru32_be", "u32be", 0}, {"ri32_le", "s32", 0}, {"ri32_be", "s32be", 0},
    {"rf32_le", "f32", 0}, {"rf32_be", "f32be", 0}, {"rf64_le", "f64", 0}, {"rf64_be", "f64be", 0},
    {"cu16_le", "cu16", 0}, {"cu16_be", "cu16be", 0},
    {"ci16_le", "cs16", 0}, {"ci16_be", "cs16be", 0},
    {"cu32_le", "cu32", 0}, {"cu32_be", "cu32be", 0},
    {"ci32_le", "cs32", 0}, {"ci32_be", "cs32be", 0},
    {"cf32_le", "cf32", 0}, {"cf32_be", "cf32be", 0},
    {"cf64_le", "cf64", 0}, {"cf64_be", "cf64be", 0},
    /* ALSA */
    {"U16_LE", "u16", 0}, {"U16_BE", "u16be", 0}, {"S16_LE", "s16", 0}, {"S16_BE", "s16be", 0},
    {"U32_LE", "u32", 0}, {"U32_BE", "u32be", 0}, {"S32_LE", "s32", 0}, {"S32_BE", "s32be", 0},
    {"U24_LE", "u32", 24}, {"U24_BE", "u32be", 24}, {"S24_LE", "s32", 24}, {"S24_BE", "s32be", 24},
    {"U20_LE", "u32", 20}, {"U20_BE", "u32be", 20}, {"S20_LE", "s32", 20}, {"S20_BE", "s32be", 20},
    {"S24_3LE", "s24", 0}, {"S24_3BE", "s24be", 0},
    {"S20_3LE", "s24", 20}, {"S20_3BE", "s24be", 20},
    {"S18_3LE", "s24", 18}, {"S18_3BE", "s24be", 18},
    {"FLOAT_LE", "f32", 0}, {"FLOAT_BE", "f32be", 0},
    {"FLOAT64_LE", "f64", 0}, {"FLOAT64_BE", "f64be", 0},
    /* NumPy */
    {"uint8", "u8", 0}, {"int8", "s8", 0}, {"uint16", "u16", 0}, {"int16", "s16", 0},
    {"uint32", "u32", 0}, {"int32", "s32", 0}, {"float32", "f32", 0}, {"float64", "f64", 0},
    {"complex64", "cf32", 0}, {"complex128", "cf64", 0},
    /* GenICam */
    {"Mono8", "u8", 0}, {"Mono10", "u16", 10}, {"Mono12", "u16", 12}, {"Mono14", "u16", 14},
    {"Mono16", "u16", 0}, {"Mono8s", "s8", 0},
    BAYER("RG"), BAYER("GR"), BAYER("GB"), BAYER("BG"),
    /* V4L2 */
    {"GREY", "u8", 0}, {"Y10", "u16", 10}, {"Y12", "u16", 12}, {"Y14", "u16", 14}, {"Y16", "u16", 0},
    {"Y10P", "raw10", 0}, {"Y12P", "raw12", 0}, {"Y14P", "raw14", 0},
    /* UHD. Its sc12 is packed otherwise than cs12. */
    {"sc8", "cs8", 0}, {"sc16", "cs16", 0}, {"fc32", "cf32", 0}, {"fc64", "cf64", 0},
    /* ffmpeg and GStreamer. Their s24le has three bytes, where ALSA's S24_LE has four. */
    {"u16le", "u16", 0}, {"s16le", "s16", 0}, {"s24le", "s24", 0}, {"u32le", "u32", 0},
    {"s32le", "s32", 0}, {"f32le", "f32", 0}, {"f64le", "f64", 0},
    {"gray", "u8", 0}, {"gray8", "u8", 0}, {"gray16le", "u16", 0}, {"gray16be", "u16be", 0},
    /* Short names that mean one thing. i8 does not: it is NumPy's int64. */
    {"i16", "s16", 0}, {"i32", "s32", 0}, {"ci16", "cs16", 0}, {"ci32", "cs32", 0},
    {"double", "f64", 0},
};
/* clang-format on */

/* Every name: first the canonical ones, of which some are NULL, and then the aliases. */
#define CANONICAL_NAMES (4 * COUNT_OF(types))

static struct format format_at(size_t index)
{
    return (struct format){(enum sample_type)(index / 4), index & 2, index & 1};
}

/*
 * Whether `typed` is `name` with a slip inside one of its words. Any other letter or digit has a
 * meaning, so a name that is merely near, such as cs12 to sc12, would decode wrongly.
 */
static bool is_misspelt(const char *typed, const char *name)
{
    static const char *const words[] = {"mono", "packed", "bayer", "float", "complex"};
    struct spelling spelling = {.typed = typed};
    size_t length = strlen(typed);

    spelling_offer(&spelling, name);
    for (size_t i = 0; spelling.distance == 1 && length <= strlen(name) && i < COUNT_OF(words);
         i++) {
        const char *word = strcasestr(name, words[i]);
        const char *after = word ? word + strlen(words[i]) : NULL;

        if (word && strncasecmp(typed, name, (size_t)(word - name) + 1) == 0 &&
            strcasecmp(typed + length - strlen(after), after) == 0)
            return true;
    }
    return false;
}

static int refuse_name(const char *typed, struct error *error)
{
    struct error hint = {0};

    for (size_t i = 0; i < CANONICAL_NAMES + COUNT_OF(aliases); i++) {
        const char *name =
            i < CANONICAL_NAMES ? format_name(format_at(i)) : aliases[i - CANONICAL_NAMES].name;

        if (name && is_misspelt(typed, name))
            error_format(&hint, "; the nearest is '%s'", name);
    }
    return error_set(error, -EINVAL,
                     "'%.64s' is not a sample format%s. The formats are u8 s8 u16 s16 s24 u32 s32 "
                     "f32 f64, complex cu8 cs8 cu16 cs16 cs24 cu32 cs32 cf32 cf64 (append 'be' for "
                     "big-endian), and packed cs12 cs16iiqq mono10p mono12p mono14p mono10packed "
                     "mono12packed raw10 raw12 raw14 msb12",
                     typed, hint.text);
}

int format_parse_bits(const char *name, struct format *format, uint32_t *bits, struct error *error)
{
    const char *canonical = name;

    *bits = 0;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcasecmp(name, aliases[i].name) == 0) {
            canonical = aliases[i].canonical;
            *bits = aliases[i].bits;
        }
    }
    for (size_t i = 0; i < CANONICAL_NAMES; i++) {
        if (format_name(format_at(i)) && strcasecmp(canonical, format_name(format_at(i))) == 0) {
            *format = format_at(i);
            return 0;
        }
    }
    return refuse_name(name, error);
}

int format_parse(const char *name, struct format *format, struct error *error)
{
    uint32_t bits;

    return format_parse_bits(name, format, &bits, error);
}

const char *format_name(struct format format)
{
    return types[format.type].names[format.is_complex][format.big_endian];
}

const char *format_name_bits(struct format format, uint32_t bits)
{
    const char *canonical = format_name(format);

    for (size_t i = 0; bits != 0 && i < COUNT_OF(aliases); i++)
        if (aliases[i].bits == bits && strcasecmp(aliases[i].canonical, canonical) == 0)
            return aliases[i].name;
    return canonical;
}

const char *format_alias(size_t index)
{
    return index < COUNT_OF(aliases) ? aliases[index].name : NULL;
}

uint32_t format_value_bits(struct format format)
{
    return sample_type_bits(format.type);
}

uint32_t format_sample_bits(struct format format)
{
    return code_bits_of(format.type) * (format.is_complex ? 2 : 1);
}

uint32_t format_group_samples(struct format format)
{
    return types[format.type].group_samples;
}

bool format_is_float(struct format format)
{
    return format.type == SAMPLE_F32 || format.type == SAMPLE_F64;
}

bool format_is_signed(struct format format)
{
    return sample_type_is_signed(format.type) || format_is_float(format);
}

bool format_is_packed(struct format format)
{
    return format.type >= SAMPLE_MONO10P;
}

bool format_equal(struct format a, struct format b)
{
    return a.type == b.type && a.is_complex == b.is_complex && a.big_endian == b.big_endian;
}

bool geometry_equal(const struct geometry *a, const struct geometry *b)
{
    return format_equal(a->format, b->format) && a->samples == b->samples && a->lines == b->lines &&
           a->channels == b->channels && a->planar == b->planar && a->line_bits == b->line_bits;
}
