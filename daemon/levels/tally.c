/* Sums up one channel's codes, for its level and its count of clipped samples. */
#include "daemon/levels/tally.h"

#include "common/steps/decode.h"

struct span code_ends(const struct input_settings *input)
{
    if (format_is_float(input->format)) {
        double end = input->full_scale == 0 ? 1 : INFINITY;

        return (struct span){.low = -end, .high = end};
    }
    double codes = (double)(UINT64_C(1) << input_bits(input));
    double low = format_is_signed(input->format) ? -codes / 2 : 0;

    return (struct span){.low = low, .high = low + codes - 1};
}

struct reading {
    const struct geometry *geometry;
    const void *frame;
    struct patch patch;
    uint32_t channel;
    struct step_decoder decoder;
    struct span ends;
};

SHARED_INLINE double read_code(enum sample_type type, bool big_endian, const struct reading *from,
                               uint64_t line_bit, uint64_t index)
{
    if (type == SAMPLE_F64)
        return fetch_code_f64(big_endian, from->frame, line_bit, index);
    uint32_t raw = fetch_code(type, big_endian, from->frame, line_bit, index);
    uint32_t top = raw << from->decoder.left;

    if (type == SAMPLE_F32)
        return step_float_of_bits(raw);
    if (sample_type_is_signed(type))
        return (int32_t)top >> from->decoder.right;
    return top >> from->decoder.right;
}

/* About a code of their own, so that an offset costs no digits and a constant gives exactly 0. */
struct sums {
    double pivot;
    double sum;
    double squares;
    double least;
    double most;
    uint64_t count;
};

SHARED_INLINE struct sums begin_sums(double code)
{
    return (struct sums){isfinite(code) ? code : 0, .least = INFINITY, .most = -INFINITY};
}

/* Returns whether it is clipped. */
SHARED_INLINE bool add_code(enum sample_type type, struct sums *sums, struct span ends, double code)
{
    if ((type == SAMPLE_F32 || type == SAMPLE_F64) && !isfinite(code))
        return true;
    double apart = code - sums->pivot;

    sums->count++;
    sums->sum += apart;
    sums->squares += apart * apart;
    sums->least = sums->least < code ? sums->least : code;
    sums->most = sums->most > code ? sums->most : code;
    return (code <= ends.low) | (code >= ends.high);
}

static struct moments moments_of(struct sums sums)
{
    double count = (double)sums.count;
    double shift = count ? sums.sum / count : 0;
    double squares = sums.squares - sums.sum * shift;

    return (struct moments){count, sums.pivot + shift, squares < 0 ? 0 : squares, sums.least,
                            sums.most};
}

SHARED_INLINE struct tally tally_as(enum sample_type type, bool big_endian, bool is_complex,
                                    const struct reading *from)
{
    const struct geometry *geometry = from->geometry;
    uint64_t line_bit = from->patch.line * geometry->line_bits;
    uint64_t first = code_index(geometry, from->channel, from->patch.sample);
    uint64_t stride = code_index(geometry, 0, 1);
    uint64_t end = first + from->patch.samples * stride;
    struct sums i = begin_sums(read_code(type, big_endian, from, line_bit, first));
    struct sums q = begin_sums(read_code(type, big_endian, from, line_bit, first + is_complex));
    uint64_t clipped = 0;

    for (uint32_t line = 0; line < from->patch.lines; line++, line_bit += geometry->line_bits)
        for (uint64_t at = first; at < end; at += stride) {
            bool is_clipped =
                add_code(type, &i, from->ends, read_code(type, big_endian, from, line_bit, at));

            if (is_complex)
                is_clipped |= add_code(type, &q, from->ends,
                                       read_code(type, big_endian, from, line_bit, at + 1));
            clipped += is_clipped;
        }
    return (struct tally){{moments_of(i), moments_of(q)}, clipped};
}

SHARED_INLINE struct tally tally_plain(enum sample_type type, const struct reading *from)
{
    return from->geometry->format.is_complex ? tally_as(type, false, true, from)
                                             : tally_as(type, false, false, from);
}

struct tally tally_patch(const struct input_settings *input, const struct geometry *geometry,
                         const void *frame, struct patch patch, uint32_t channel)
{
    const struct reading from = {
        geometry, frame, patch, channel, input_decoder(input, channel), code_ends(input)};
    struct format format = geometry->format;

    /* The formats of fast sources get a loop with no branch in it. */
    if (!format.big_endian)
        switch (format.type) {
        case SAMPLE_U8:
            return tally_plain(SAMPLE_U8, &from);
        case SAMPLE_S8:
            return tally_plain(SAMPLE_S8, &from);
        case SAMPLE_U16:
            return tally_as(SAMPLE_U16, false, false, &from);
        case SAMPLE_S16:
            return tally_plain(SAMPLE_S16, &from);
        case SAMPLE_F32:
            return tally_plain(SAMPLE_F32, &from);
        case SAMPLE_MONO12P:
            return tally_as(SAMPLE_MONO12P, false, false, &from);
        default:
            break;
        }
    return tally_as(format.type, format.big_endian, format.is_complex, &from);
}

static void merge_moments(struct moments *into, const struct moments *more)
{
    if (!into->count) {
        *into = *more;
    } else if (more->count) {
        double apart = more->mean - into->mean;
        double share = more->count / (into->count + more->count);

        into->squares += more->squares + apart * apart * into->count * share;
        into->mean += apart * share;
        into->count += more->count;
        into->least = fmin(into->least, more->least);
        into->most = fmax(into->most, more->most);
    }
}

void tally_merge(struct tally *into, const struct tally *more)
{
    merge_moments(&into->parts[0], &more->parts[0]);
    merge_moments(&into->parts[1], &more->parts[1]);
    into->clipped += more->clipped;
}
