/* Unpacks, reorders and widens codes. */
#include "client/files/write/recode.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/format/unpack.h"

#define WORD_BITS 32
#define TOP_BIT (UINT32_C(1) << (WORD_BITS - 1))

/* Evenly spaced codes of one line, and their places in the result. All count codes. */
struct walk {
    uint64_t count;
    uint64_t first;
    uint64_t step;
    uint64_t out_first;
    uint64_t out_step;
};

enum sample_type recode_plain_type(struct format format)
{
    if (format_is_packed(format))
        return format_is_signed(format) ? SAMPLE_S16 : SAMPLE_U16;
    return format.type == SAMPLE_S24 ? SAMPLE_S32 : format.type;
}

/* A format's name may say how many of its bits count. */
static uint32_t bits_of(const json_t *settings, uint32_t all)
{
    uint32_t bits = (uint32_t)member_count(settings, "bits");

    if (!bits)
        format_parse_bits(member_text(settings, "format"), &(struct format){0}, &bits,
                          &(struct error){""});
    return bits ? bits : all;
}

static void plan_integers(struct recoding *recoding, const json_t *settings, bool full_scale)
{
    struct format from = recoding->from.format;
    struct format to = recoding->to.format;
    uint32_t shift = (uint32_t)member_count(settings, "shift");
    uint32_t bits = bits_of(settings, format_value_bits(from) - shift);

    recoding->left = WORD_BITS - bits - shift;
    recoding->mask = UINT32_MAX << (WORD_BITS - bits);
    recoding->flip = full_scale && format_is_signed(from) != format_is_signed(to) ? TOP_BIT : 0;
    recoding->right = WORD_BITS - (full_scale ? format_value_bits(to) : bits);
    recoding->keeps_codes &= bits == format_value_bits(from);
}

struct recoding recoding_plan(const struct geometry *from, const json_t *description,
                              struct recode_target target)
{
    bool decodes = target.mode != RECODE_AS_STORED && !description_is_pipeline(description);
    const json_t *settings = decodes ? json_object_get(description, "settings") : NULL;
    struct recoding recoding = {*from, *from, .mask = UINT32_MAX,
                                .swap_iq = strcmp(member_text(settings, "swap_iq"), "yes") == 0};
    struct geometry *to = &recoding.to;

    to->format.type = target.type;
    to->format.big_endian &= target.big_endian;
    to->planar = from->channels > 1 ? target.planar : from->planar;
    to->line_bits = (uint64_t)to->samples * to->channels * format_sample_bits(to->format);
    recoding.keeps_codes = format_equal(from->format, to->format) && !recoding.swap_iq;
    if (!format_is_float(from->format))
        plan_integers(&recoding, settings, target.mode == RECODE_FULL_SCALE);
    if (!recoding_is_idle(&recoding) && to->format.big_endian)
        to->format.big_endian = recoding.keeps_codes = false;
    return recoding;
}

bool recoding_is_idle(const struct recoding *recoding)
{
    return recoding->keeps_codes && geometry_equal(&recoding->from, &recoding->to);
}

SHARED_INLINE void walk_as(enum sample_type type, bool big_endian, size_t bytes,
                           const struct recoding *shared, const void *frame, uint64_t line_bit,
                           struct walk walk, unsigned char *restrict out)
{
    const struct recoding recoding = *shared;
    bool is_signed = format_is_signed(recoding.to.format);

    out += walk.out_first * bytes;
    for (uint64_t i = 0; i < walk.count; i++, out += walk.out_step * bytes) {
        uint64_t index = walk.first + i * walk.step;

        if (type == SAMPLE_F64) {
            memcpy(out, &(double){fetch_code_f64(big_endian, frame, line_bit, index)},
                   sizeof(double));
            continue;
        }
        uint32_t code = fetch_code(type, big_endian, frame, line_bit, index);

        code = (code << recoding.left & recoding.mask) ^ recoding.flip;
        code = is_signed ? (uint32_t)((int32_t)code >> recoding.right) : code >> recoding.right;
        memcpy(out, &code, bytes);
    }
}

/* The formats of fast sources get a loop with no branch or call in it. */
static void walk_line(const struct recoding *recoding, const void *frame, uint64_t line_bit,
                      struct walk walk, void *out)
{
    struct format from = recoding->from.format;
    size_t bytes = format_value_bits(recoding->to.format) / 8;
    bool is_plain = !format_is_packed(from) && format_value_bits(from) == 8 * bytes;

    if (is_plain && bytes == 1)
        walk_as(SAMPLE_U8, false, 1, recoding, frame, line_bit, walk, out);
    else if (is_plain && bytes == 2 && !from.big_endian)
        walk_as(SAMPLE_U16, false, 2, recoding, frame, line_bit, walk, out);
    else if (is_plain && bytes == 2)
        walk_as(SAMPLE_U16, true, 2, recoding, frame, line_bit, walk, out);
    else if (from.type == SAMPLE_MONO12P && bytes == 2)
        walk_as(SAMPLE_MONO12P, false, 2, recoding, frame, line_bit, walk, out);
    else if (bytes == 2)
        walk_as(from.type, from.big_endian, 2, recoding, frame, line_bit, walk, out);
    else if (bytes == 3)
        walk_as(SAMPLE_S24, from.big_endian, 3, recoding, frame, line_bit, walk, out);
    else if (bytes == 4)
        walk_as(from.type, from.big_endian, 4, recoding, frame, line_bit, walk, out);
    else
        walk_as(SAMPLE_F64, from.big_endian, 8, recoding, frame, line_bit, walk, out);
}

/* `walk` is over the I of complex samples. */
static void recode_samples(const struct recoding *recoding, const void *frame, uint32_t line,
                           struct walk walk, unsigned char *out)
{
    uint64_t line_bit = line * recoding->from.line_bits;
    uint32_t parts = recoding->from.format.is_complex ? 2 : 1;
    size_t bytes = format_value_bits(recoding->to.format) / 8;

    if (recoding->keeps_codes && walk.step == parts && walk.out_step == parts) {
        memcpy(out + walk.out_first * bytes,
               (const char *)frame + line_bit / 8 + walk.first * bytes, walk.count * parts * bytes);
        return;
    }
    for (uint32_t part = 0; part < parts; part++) {
        struct walk own = walk;

        own.first += part ^ recoding->swap_iq;
        own.out_first += part;
        walk_line(recoding, frame, line_bit, own, out);
    }
}

static struct walk walk_of(const struct recoding *recoding, uint32_t channel)
{
    const struct geometry *from = &recoding->from;
    const struct geometry *to = &recoding->to;

    return (struct walk){from->samples, code_index(from, channel, 0), code_index(from, 0, 1),
                         code_index(to, channel, 0), code_index(to, 0, 1)};
}

void recode_line(const struct recoding *recoding, const void *frame, uint32_t line, void *out)
{
    const struct geometry *from = &recoding->from;
    uint32_t parts = from->format.is_complex ? 2 : 1;

    if (from->planar == recoding->to.planar)
        recode_samples(recoding, frame, line,
                       (struct walk){(uint64_t)from->samples * from->channels, 0, parts, 0, parts},
                       out);
    else
        for (uint32_t channel = 0; channel < from->channels; channel++)
            recode_samples(recoding, frame, line, walk_of(recoding, channel), out);
}

void recode_channel(const struct recoding *recoding, const void *frame, uint32_t line,
                    uint32_t channel, void *out)
{
    struct walk walk = walk_of(recoding, channel);

    walk.out_first = 0;
    recode_samples(recoding, frame, line, walk, out);
}
