/* The reference's own knowledge of the formats: where each bit of each code lies. */
#include "common/reference/codes.h"

#include <float.h>
#include <math.h>

/* The bits of one code. */
static uint32_t code_width(enum sample_type type)
{
    static const uint8_t widths[] = {
        [SAMPLE_U8] = 8,
        [SAMPLE_S8] = 8,
        [SAMPLE_U16] = 16,
        [SAMPLE_S16] = 16,
        [SAMPLE_S24] = 24,
        [SAMPLE_S32] = 32,
        [SAMPLE_U32] = 32,
        [SAMPLE_F32] = 32,
        [SAMPLE_F64] = 64,
        [SAMPLE_MONO10P] = 10,
        [SAMPLE_MONO12P] = 12,
        [SAMPLE_MONO14P] = 14,
        [SAMPLE_RAW10] = 10,
        [SAMPLE_RAW12] = 12,
        [SAMPLE_RAW14] = 14,
        [SAMPLE_MSB12] = 12,
        [SAMPLE_MONO10PACKED] = 10,
        [SAMPLE_MONO12PACKED] = 12,
        [SAMPLE_S12] = 12,
        [SAMPLE_S16_IIQQ] = 16,
    };

    return widths[type];
}

/* Where bit `bit` of code `index` of a packed line lies, counting each byte from its lowest bit. */
static uint64_t locate_bit(enum sample_type type, uint64_t index, uint32_t bit)
{
    uint64_t width = code_width(type);
    uint64_t low_bits = width - 8;

    switch (type) {
    case SAMPLE_MONO10PACKED:
    case SAMPLE_MONO12PACKED: /* the high byte of each, and between them a nibble of each */
        return index / 2 * 24 +
               (bit < low_bits ? 8 + index % 2 * 4 + bit : index % 2 * 16 + bit - low_bits);
    case SAMPLE_RAW10:
    case SAMPLE_RAW12:
    case SAMPLE_RAW14: { /* the high bytes of a group, then all their low bits */
        uint64_t group = type == SAMPLE_RAW12 ? 2 : 4;
        uint64_t member = index & (group - 1);

        return (index - member) * width +
               (bit < low_bits ? group * 8 + member * low_bits + bit : member * 8 + bit - low_bits);
    }
    case SAMPLE_MSB12: /* one stream of bits, each code and each byte from its highest */
        return (index * width + width - 1 - bit) ^ 7;
    default:
        return index * width + bit;
    }
}

static uint64_t index_in_line(const struct geometry *input, struct code_place place)
{
    uint64_t sample_step = input->planar ? 1 : input->channels;
    uint64_t channel_step = input->planar ? input->samples : 1;
    uint64_t components = input->format.is_complex ? 2 : 1;
    uint64_t number = place.sample * sample_step + place.channel * channel_step;

    /* Two samples that are neighbours in memory, whatever their channels, share four codes. */
    if (input->format.type == SAMPLE_S16_IIQQ && input->format.is_complex)
        return 2 * (number - number % 2 + place.component) + number % 2;
    return number * components + place.component;
}

/* Of an unpacked code: where its byte of weight 256^`byte` lies. */
static uint64_t locate_byte(struct format format, uint64_t index, uint32_t byte)
{
    uint32_t size = code_width(format.type) / 8;

    return index * size + (format.big_endian ? size - 1 - byte : byte);
}

uint64_t reference_get_code(const struct geometry *input, const void *data, struct code_place place)
{
    const uint8_t *bytes = data;
    uint32_t width = code_width(input->format.type);
    uint64_t start = place.line * input->line_bits;
    uint64_t index = index_in_line(input, place);
    uint64_t code = 0;

    if (width % 8 == 0) {
        for (uint32_t byte = 0; byte < width / 8; byte++)
            code |= (uint64_t)bytes[start / 8 + locate_byte(input->format, index, byte)]
                    << 8 * byte;
        return code;
    }
    for (uint32_t bit = 0; bit < width; bit++) {
        uint64_t at = start + locate_bit(input->format.type, index, bit);

        code |= (uint64_t)(bytes[at / 8] >> at % 8 & 1) << bit;
    }
    return code;
}

void reference_put_code(const struct geometry *input, void *data, struct code_place place,
                        uint64_t code)
{
    uint8_t *bytes = data;
    uint32_t width = code_width(input->format.type);
    uint64_t start = place.line * input->line_bits;
    uint64_t index = index_in_line(input, place);

    if (width % 8 == 0) {
        for (uint32_t byte = 0; byte < width / 8; byte++)
            bytes[start / 8 + locate_byte(input->format, index, byte)] =
                (uint8_t)(code >> 8 * byte);
        return;
    }
    for (uint32_t bit = 0; bit < width; bit++) {
        uint64_t at = start + locate_bit(input->format.type, index, bit);

        bytes[at / 8] = (uint8_t)((bytes[at / 8] & ~(1U << at % 8)) | (code >> bit & 1) << at % 8);
    }
}

/* How many values the kept bits of an integer code can take. */
static uint64_t code_count(const struct recipe *recipe)
{
    return UINT64_C(1) << min_u64(recipe->decode.bits,
                                  code_width(recipe->contract.input.format.type) -
                                      recipe->decode.shift);
}

static int64_t least_value(const struct recipe *recipe)
{
    switch (recipe->contract.input.format.type) {
    case SAMPLE_S8:
    case SAMPLE_S16:
    case SAMPLE_S24:
    case SAMPLE_S32:
    case SAMPLE_S12:
    case SAMPLE_S16_IIQQ:
        return -(int64_t)(code_count(recipe) / 2);
    default:
        return 0;
    }
}

void reference_code_range(const struct recipe *recipe, double *low, double *high)
{
    *low = (double)least_value(recipe);
    *high = *low + (double)(code_count(recipe) - 1);
}

union float_code {
    uint32_t narrow_bits;
    uint64_t wide_bits;
    float narrow;
    double wide;
};

double reference_code_value(const struct recipe *recipe, uint64_t code)
{
    if (recipe->contract.input.format.type == SAMPLE_F32)
        return (union float_code){.narrow_bits = (uint32_t)code}.narrow;
    if (recipe->contract.input.format.type == SAMPLE_F64)
        return (union float_code){.wide_bits = code}.wide;

    int64_t count = (int64_t)code_count(recipe);
    int64_t value = (int64_t)(code >> recipe->decode.shift) & (count - 1);

    return (double)(value < least_value(recipe) + count ? value : value - count);
}

uint64_t reference_code_near(const struct recipe *recipe, double value, uint64_t junk)
{
    double low;
    double high;

    if (recipe->contract.input.format.type == SAMPLE_F32)
        return (union float_code){.narrow = (float)value}.narrow_bits;
    if (recipe->contract.input.format.type == SAMPLE_F64)
        return (union float_code){.wide = value}.wide_bits;
    reference_code_range(recipe, &low, &high);

    uint64_t kept = (code_count(recipe) - 1) << recipe->decode.shift;
    uint64_t code = (uint64_t)llrint(value < low ? low : value > high ? high : value);

    return (code << recipe->decode.shift & kept) | (junk & ~kept);
}

double reference_source_sample(const struct recipe *recipe, double value)
{
    const struct bypass_step *source = &recipe->bypass;

    if (source->scale == SCALE_DB)
        return 20 * log10(fmax(fabs(value), FLT_MIN) / source->db_reference);
    return source->scale == SCALE_POWER ? value * value : value;
}
