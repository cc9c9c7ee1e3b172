/*
 * Judges whether an input's samples fit its `bits` and `shift`, and names a setting that does.
 *
 * Digitisers put markers, counters and digital inputs above their codes, so set bits there prove
 * nothing. But a signal whose top is cut off wraps around, which shows in one of these ways:
 *   - the bits above count its wraps, where it moves little from one sample to the next;
 *   - it can be predicted with those bits and not without, where it is a tone or two;
 *   - what is left of it is even noise, which no converter gives, while the whole word is not;
 *   - the bits under it are what hardware fills in when it moves codes up.
 * Where the signs are weak it is taken to fit, since a refusal stops the user's work.
 *
 * It is part of libsigpipe, which links no libm.
 */
#include "common/format/code_fit.h"

#include "common/base/scramble.h"
#include "common/format/unpack.h"

#include <errno.h>
#include <stdlib.h>

#define LOOK_CODES 1024
#define FIRST_LOOKS 128
#define LEAST_LOOKS 2 /* where each frame gets some */
#define MOST_LOOKS_A_FRAME 16
#define CODES_FOR_A_LOOK (1 << 22)

/* Markers mimic a sign now and then. A look that shows them earns 1, and enough settle it. */
#define TRUST_FOR_A_SIGN 4
#define FULL_TRUST 32

#define LEAST_CODES 32 /* fewer, or narrower ones, show no pattern */
#define LEAST_BITS 4
#define LEAST_DEPTH 10 /* of converters whose codes leave room in a word */
#define MOST_DEPTH 24
#define PREDICTED_CODES 256
#define ORDER 4 /* predicts two tones */
#define TERMS (ORDER + 2)
#define LEAST_SIGMAS 8
#define BIN_BITS 3
#define BINS (1 << BIN_BITS)
#define MOST_CHI_SQUARE 24 /* even noise exceeds it once in a thousand times */
#define HASH_PLACES 4096

struct look {
    uint32_t words[LOOK_CODES]; /* as stored, without the bits under `shift` */
    uint32_t count;
    uint32_t line_codes; /* 0: so few that lines are taken as one signal */
    uint32_t first;      /* place in its line */
    uint32_t width;      /* of a word */
    uint32_t bits;       /* of the code, at its bottom */
    bool is_signed;
    uint32_t varying; /* the bits that are not the same in all words */
};

/* ---- Words ---- */

static uint32_t bit_of(uint32_t word, uint32_t bit)
{
    return word >> bit & 1;
}

/* The number in a word's lowest `bits`. */
static int64_t number_in(const struct look *look, uint32_t word, uint32_t bits)
{
    uint32_t top = word << (32 - bits);

    return look->is_signed ? (int64_t)((int32_t)top >> (32 - bits)) : top >> (32 - bits);
}

/* Whether word `i` has one in its own line that is `lag` before it. */
static bool has_neighbour(const struct look *look, uint32_t i, uint32_t lag)
{
    return !look->line_codes || (look->first + i) % look->line_codes >= lag;
}

/* The fewest bits, over those of the code, that hold every word's number. */
static uint32_t needed_bits(const struct look *look)
{
    uint32_t bits = look->bits + 1;
    uint32_t any = 0;

    for (uint32_t i = 0; i < look->count; i++) {
        int64_t number = number_in(look, look->words[i], look->width);

        any |= (uint32_t)(number < 0 ? ~number : number) << look->is_signed;
    }
    while (bits < look->width && any >> bits)
        bits++;
    return bits;
}

static uint32_t distinct_words(const struct look *look)
{
    bool is_seen[HASH_PLACES] = {false};
    uint32_t count = 0;

    for (uint32_t i = 0; i < look->count; i++) {
        bool *seen = &is_seen[scramble(look->words[i], 0) % HASH_PLACES];

        count += !*seen;
        *seen = true;
    }
    return count;
}

uint32_t code_fit_filled_bits(uint32_t unlike_constant, uint32_t unlike_top, uint32_t most)
{
    uint32_t stop = UINT32_C(1) << most;

    return (uint32_t)max_u64((uint64_t)__builtin_ctz(unlike_constant | stop),
                             (uint64_t)__builtin_ctz(unlike_top | stop));
}

/* 0 unless they are enough for the code to fit above them. */
static uint32_t filled_bits(const struct look *look, bool may_be_constant)
{
    uint32_t unlike = 0;

    for (uint32_t i = 0; i < look->count; i++)
        unlike |= look->words[i] ^ look->words[i] >> look->bits;
    uint32_t low = code_fit_filled_bits(may_be_constant ? look->varying : UINT32_MAX, unlike,
                                        look->width - look->bits);

    return look->bits + low >= needed_bits(look) ? low : 0;
}

/* ---- Signs of a signal whose top is cut off ---- */

/* Where there should be nothing. A camera may put data of its own in a few pixels. */
static bool overflows(const struct look *look)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < look->count; i++)
        count += look->words[i] >> look->bits && number_in(look, look->words[i], look->width) !=
                                                     number_in(look, look->words[i], look->bits);
    return count > look->count / 16;
}

/*
 * Whether the code falls as the bits above it count up, and rises as they count down. `sign` is the
 * bit to turn over, so that the count is due at the ends of a signed range and not at its zero.
 */
static bool carries_at(const struct look *look, uint32_t lag, uint32_t sign)
{
    int64_t range = INT64_C(1) << look->bits;
    uint32_t counts = 0;
    uint32_t against = 0;
    uint32_t others = 0;
    double falls = 0;
    double other_squares = 0;
    bool meets_ends = false;
    bool is_off_ends = false; /* as a flag for clipping or blanking never is */

    for (uint32_t i = lag; i < look->count; i++) {
        uint32_t now = look->words[i];
        uint32_t was = look->words[i - lag];
        int64_t step = (int64_t)low_bits(now ^ sign, look->bits) - low_bits(was ^ sign, look->bits);
        int64_t whole = number_in(look, now, look->width) - number_in(look, was, look->width);

        if (whole == step) {
            others++;
            other_squares += (double)step * (double)step;
        } else if (llabs(whole - step) == range && has_neighbour(look, i, lag)) {
            counts++;
            against += (whole > step) == (step < 0);
            falls += (double)(whole > step ? -step : step);
            meets_ends |= llabs(whole) < range / 8;
            is_off_ends |= low_bits((now ^ sign) + 1, look->bits) > 1 &&
                           low_bits((was ^ sign) + 1, look->bits) > 1;
        }
    }
    /* Under half the range, the signal is smoother with the bits above taken for a marker. */
    return meets_ends && is_off_ends && counts >= 2 && 4 * against >= 3 * counts &&
           2 * falls > counts * (double)range && others >= look->count / 8 &&
           falls * falls > LEAST_SIGMAS * LEAST_SIGMAS * (counts * other_squares / others);
}

/* A signed code that is not extended seems to carry at its ends, but then does not at its zero. */
static bool carries(const struct look *look, uint32_t lag)
{
    return carries_at(look, lag, 0) &&
           (!look->is_signed || carries_at(look, lag, UINT32_C(1) << (look->bits - 1)));
}

/* The power of what least squares cannot predict of the lowest `bits` from the words before. */
static double unpredictability(const struct look *look, uint32_t bits)
{
    double sums[TERMS][TERMS] = {{0}};
    int64_t origin = number_in(look, look->words[0], bits);
    uint32_t count = (uint32_t)min_u64(look->count, PREDICTED_CODES);
    double terms[TERMS] = {1}; /* a constant, the words before, and the word itself */
    uint32_t rows = 0;

    for (uint32_t i = 0; i < count; i++) {
        for (size_t j = 1; j + 1 < TERMS; j++)
            terms[j] = terms[j + 1];
        terms[TERMS - 1] = (double)(number_in(look, look->words[i], bits) - origin);
        if (i < ORDER || !has_neighbour(look, i, ORDER))
            continue;
        rows++;
        for (size_t j = 0; j < TERMS; j++)
            for (size_t k = 0; k < TERMS; k++)
                sums[j][k] += terms[j] * terms[k];
    }
    /* Elimination leaves the squares of the errors. A code's worth of noise keeps pivots off 0. */
    for (size_t j = 0; j + 1 < TERMS; j++)
        for (size_t k = j + 1; k < TERMS; k++)
            for (size_t l = j + 1; l < TERMS; l++)
                sums[k][l] -= sums[k][j] * sums[j][l] / (sums[j][j] + (j ? rows : 0));
    return sums[TERMS - 1][TERMS - 1] / rows;
}

/* Of noise that fills the range of so many bits evenly. */
static double even_power(uint32_t bits)
{
    double range = (double)(UINT64_C(1) << bits);

    return range * range / 12;
}

/* What the codes alone are like. */
struct spread {
    uint32_t clipped; /* at the last code, in a word that could be higher */
    uint32_t middle;  /* in the middle half of the range */
    uint32_t toggles; /* of the bit above them */
    uint32_t rises;   /* of all the bits above them */
    uint32_t falls;
    double chi_square; /* against an even spread, for each word */
};

static struct spread spread_of(const struct look *look)
{
    uint32_t sign = (uint32_t)look->is_signed << (look->bits - 1);
    uint32_t highest = low_bits(UINT32_MAX, look->width) >> look->is_signed;
    uint32_t bins[BINS] = {0};
    struct spread spread = {.chi_square = -1};

    for (uint32_t i = 0; i < look->count; i++) {
        uint32_t level = low_bits(look->words[i] ^ sign, look->bits);
        uint32_t above = look->words[i] >> look->bits;
        uint32_t before = look->words[i - (i > 0)] >> look->bits;

        bins[level >> (look->bits - BIN_BITS)]++;
        spread.clipped += level == low_bits(UINT32_MAX, look->bits) && look->words[i] != highest;
        spread.toggles += bit_of(above ^ before, 0);
        spread.rises += above > before;
        spread.falls += above < before;
    }
    for (size_t i = 0; i < BINS; i++) {
        spread.middle += i >= BINS / 4 && i < BINS - BINS / 4 ? bins[i] : 0;
        spread.chi_square += (double)bins[i] * bins[i] * BINS / look->count / look->count;
    }
    return spread;
}

/* The bits above must be as restless, and go both ways, which a counter does not. */
static bool is_even_noise(const struct look *look, const struct spread *spread)
{
    return spread->toggles > look->count / 4 && spread->rises < 2 * spread->falls &&
           spread->chi_square * distinct_words(look) < MOST_CHI_SQUARE;
}

/* Whether the bit above the code is its sign, as it is or turned over. */
static bool extends_sign(const struct look *look)
{
    uint32_t unlike = 0;

    for (uint32_t i = 0; i < look->count; i++)
        unlike += bit_of(look->words[i] ^ look->words[i] << 1, look->bits);
    return look->is_signed && (unlike == 0 || unlike == look->count);
}

static bool may_be_cut_off(const struct look *look)
{
    return look->count >= LEAST_CODES && look->bits >= LEAST_BITS &&
           bit_of(look->varying, look->bits) && !extends_sign(look);
}

static bool is_cut_off(const struct look *look)
{
    if (filled_bits(look, false) && distinct_words(look) >= LEAST_CODES / 2)
        return true;
    struct spread spread = spread_of(look);

    /* A converter that clips at the last code has no higher ones. */
    if (spread.clipped > look->count / 64 + 2 * (look->count >> look->bits) + 1)
        return false;
    uint32_t reach = look->bits;

    while (reach < look->width && bit_of(look->varying, reach))
        reach++;
    double even = even_power(look->bits);
    double narrow = unpredictability(look, look->bits);
    double wide = unpredictability(look, look->is_signed ? look->width : reach);

    /* Flags only add to what cannot be predicted, and the top of a signal takes from it. */
    if (narrow < even / 16 && wide > 4 * narrow + 2)
        return false;
    if (narrow > even / 16 && wide < narrow / 4 && spread.middle > look->count / 8)
        return true;
    if (carries(look, 1) || carries(look, 2)) /* the second for a colour sensor's mosaic */
        return true;
    return narrow > even * 4 / 9 && is_even_noise(look, &spread) &&
           (wide < even_power(reach) / 5 || filled_bits(look, true) > 1);
}

/* ---- The setting that fits ---- */

static int refuse(const struct code_fit *fit, const struct look *look, struct error *error)
{
    uint32_t needed = needed_bits(look);
    uint32_t spare = look->width - look->bits;
    uint32_t low = filled_bits(look, true);

    error_format(error, "the samples do not fit bits = %u with shift = %u: they reach bit %u; ",
                 fit->bits, fit->shift, fit->shift + needed - 1);
    if (fit->shift + needed <= fit->manner.depth)
        error_format(error, "%sset bits = %u", error->text, fit->manner.depth - fit->shift);
    else if (low)
        error_format(error, "%sset shift = %u", error->text, fit->shift + low);
    else
        error_format(error,
                     "%sset shift = %u if the codes stand at the top of their %u bits, or "
                     "bits = %u if they are wider",
                     error->text, fit->shift + spare, fit->shift + look->width, look->width);
    if (fit->high_bits == HIGH_BITS_AUTO)
        error_format(error, "%s (or high_bits = flags, if the bits above them are flags)",
                     error->text);
    return -EINVAL;
}

/* ---- Where to look ---- */

SHARED_INLINE void gather_as(enum sample_type type, bool big_endian, const struct code_fit *fit,
                             const void *frame, uint64_t start, uint64_t index, struct look *look)
{
    const struct geometry *geometry = &fit->geometry;
    uint64_t stride = code_index(geometry, 0, 1);
    uint64_t line_bit = start / geometry->samples * geometry->line_bits;
    uint32_t shift = fit->shift, any = 0, all = UINT32_MAX;
    uint32_t *word = look->words, *end = word + look->count;

    for (uint64_t sample = look->first; word < end; sample = 0, line_bit += geometry->line_bits) {
        uint32_t *line_end = word + min_u64(geometry->samples - sample, (uint64_t)(end - word));

        for (uint64_t at = index + sample * stride; word < line_end; at += stride, word++) {
            *word = fetch_code(type, big_endian, frame, line_bit, at) >> shift;
            any |= *word;
            all &= *word;
        }
    }
    look->varying = any ^ all;
}

/* Channels take turns, as do I and Q. The places are scattered, so no rhythm hides from them. */
static void gather(const struct code_fit *fit, const void *frame, uint64_t samples,
                   struct look *look)
{
    const struct geometry *geometry = &fit->geometry;
    struct format format = geometry->format;
    uint64_t start = scramble(fit->looks, 0) % (samples - look->count + 1);
    uint64_t index = code_index(geometry, (uint32_t)(fit->looks % geometry->channels), 0) +
                     (format.is_complex && fit->looks / geometry->channels % 2);

    look->first = (uint32_t)(start % geometry->samples);
    if (sample_type_bits(format.type) == 16 && format.type != SAMPLE_S16_IIQQ && !format.big_endian)
        gather_as(SAMPLE_U16, false, fit, frame, start, index, look);
    else
        gather_as(format.type, format.big_endian, fit, frame, start, index, look);
}

/* They thin out from the start, and not at once, since many sources begin dark or silent. */
static bool is_look_due(const struct code_fit *fit)
{
    uint64_t steady = FIRST_LOOKS + fit->codes / CODES_FOR_A_LOOK;
    uint64_t early = fit->looks - min_u64(fit->looks, steady);

    return early * early <= 4 * (fit->codes / LOOK_CODES);
}

static bool is_strict(const struct code_fit *fit)
{
    return fit->high_bits == HIGH_BITS_ZERO || fit->manner.depth;
}

/* Converters have an even depth that fills most of a word. Any other `bits` cuts on purpose. */
static bool needs_proof(const struct code_fit *fit)
{
    return fit->manner.needs_proof || fit->bits % 2 || fit->bits < LEAST_DEPTH ||
           fit->bits > MOST_DEPTH || 2 * fit->bits <= sample_type_bits(fit->geometry.format.type);
}

static bool can_overflow(const struct code_fit *fit)
{
    return fit->bits && fit->shift + fit->bits < sample_type_bits(fit->geometry.format.type) &&
           fit->high_bits != HIGH_BITS_FLAGS;
}

union rule {
    uint64_t word;
    struct {
        uint8_t type, is_complex, big_endian, shift, bits, high_bits;
    };
};

uint64_t code_fit_rule(struct format format, uint32_t shift, uint32_t bits,
                       enum high_bits high_bits)
{
    union rule rule = {0};

    rule.type = (uint8_t)format.type;
    rule.is_complex = format.is_complex;
    rule.big_endian = format.big_endian;
    rule.shift = (uint8_t)shift;
    rule.bits = (uint8_t)bits;
    rule.high_bits = (uint8_t)high_bits;
    return rule.word;
}

struct code_fit code_fit_by_rule(uint64_t rule, struct geometry geometry)
{
    union rule parts = {rule};

    geometry.format = (struct format){parts.type, parts.is_complex, parts.big_endian};
    return (struct code_fit){geometry, parts.shift, parts.bits, .high_bits = parts.high_bits};
}

int code_fit_check(struct code_fit *fit, const void *frame, uint32_t lines, struct error *error)
{
    const struct geometry *geometry = &fit->geometry;
    uint64_t samples = (uint64_t)lines * geometry->samples;
    uint64_t signals = (uint64_t)geometry->channels * (geometry->format.is_complex ? 2 : 1);
    uint64_t most = signals * min_u64(divide_up(samples, LOOK_CODES), MOST_LOOKS_A_FRAME);
    struct look look;

    if (!can_overflow(fit) || fit->trust >= FULL_TRUST)
        return 0;
    fit->codes += samples * signals;
    look.count = (uint32_t)min_u64(samples, LOOK_CODES);
    look.line_codes = geometry->samples < LEAST_CODES ? 0 : geometry->samples;
    look.width = sample_type_bits(geometry->format.type) - fit->shift;
    look.bits = fit->bits;
    look.is_signed = sample_type_is_signed(geometry->format.type);
    for (uint64_t i = 0;
         i < most && (is_look_due(fit) || (fit->manner.looks_at_each && i < LEAST_LOOKS)); i++) {
        gather(fit, frame, samples, &look);
        fit->looks++;
        if (!((look.words[0] | look.varying) >> look.bits))
            continue;
        if (is_strict(fit) && overflows(&look))
            return refuse(fit, &look, error);
        if (!may_be_cut_off(&look))
            continue;
        if (!is_cut_off(&look)) {
            fit->trust += !is_strict(fit);
        } else if (!needs_proof(fit) || filled_bits(&look, true) > 1) {
            refuse(fit, &look, error);
            fit->trust -= TRUST_FOR_A_SIGN;
        }
    }
    if (fit->trust >= 0)
        return 0;
    fit->trust = 0;
    return -EINVAL;
}
