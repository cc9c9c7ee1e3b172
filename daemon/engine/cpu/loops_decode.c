/* Turns codes that lie side by side into floats, and finds their mean. */
#include "daemon/engine/cpu/loops.h"
#include "daemon/engine/cpu/short_codes.h"

/* Sums kept side by side, so that no addition waits for the one before. */
#define PARTIAL_SUMS (2 * (size_t)LANES)

/* fetch_code() with loads that vectorise. A code of 24 bits has a word, and junk above it. */
SHARED_INLINE uint32_t fetch_narrow(enum sample_type type, bool big_endian, const uint8_t *codes,
                                    size_t index)
{
    uint16_t half;
    uint32_t word;

    switch (sample_type_bits(type)) {
    case 8:
        return codes[index];
    case 16:
        memcpy(&half, codes + index * sizeof(half), sizeof(half));
        return big_endian ? __builtin_bswap16(half) : half;
    case 24:
        memcpy(&word, codes + index * sizeof(word), sizeof(word));
        return big_endian ? swap_bytes(word) >> 8 : word;
    default:
        memcpy(&word, codes + index * sizeof(word), sizeof(word));
        return big_endian ? swap_bytes(word) : word;
    }
}

SHARED_INLINE double fetch_f64(bool big_endian, const uint8_t *codes, size_t index)
{
    uint64_t bits;
    double value;

    memcpy(&bits, codes + index * sizeof(bits), sizeof(bits));
    bits = big_endian ? __builtin_bswap64(bits) : bits;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

/* How the codes of a channel are read. Constant `type` and `big_endian` leave no branch. */
struct reading {
    enum sample_type type;
    bool big_endian;
    uint32_t left;
    uint32_t right;
    const uint8_t *codes;
    size_t count;
};

/* Whether float32 holds every code exactly. */
SHARED_INLINE bool is_narrow(enum sample_type type)
{
    return type != SAMPLE_S32 && type != SAMPLE_U32 && type != SAMPLE_F64;
}

SHARED_INLINE bool is_narrow_integer(enum sample_type type)
{
    return is_narrow(type) && type != SAMPLE_F32;
}

/* Of a u32, the code less 2^31, since processors convert only signed integers quickly. */
SHARED_INLINE int32_t integer_at(struct reading reading, size_t index)
{
    uint32_t top = fetch_narrow(reading.type, reading.big_endian, reading.codes, index)
                   << reading.left;

    if (sample_type_is_signed(reading.type))
        return (int32_t)top >> reading.right;
    return (int32_t)(top >> reading.right ^ (reading.type == SAMPLE_U32 ? 1U << 31 : 0));
}

SHARED_INLINE float narrow_at(struct reading reading, size_t index)
{
    if (reading.type == SAMPLE_F32)
        return step_float_of_bits(
            fetch_narrow(reading.type, reading.big_endian, reading.codes, index));
    return (float)integer_at(reading, index);
}

SHARED_INLINE double wide_at(struct reading reading, size_t index)
{
    if (reading.type == SAMPLE_F64)
        return fetch_f64(reading.big_endian, reading.codes, index);
    if (reading.type == SAMPLE_F32)
        return narrow_at(reading, index);
    return integer_at(reading, index) + (reading.type == SAMPLE_U32 ? 0x1p31 : 0);
}

/* Of the codes with even and with odd numbers. No partial sum takes more than 32 bits hold. */
SHARED_INLINE void sum_integers(struct reading reading, double sums[2])
{
    size_t stretch = PARTIAL_SUMS << (30 - sample_type_bits(reading.type));
    size_t whole = reading.count / PARTIAL_SUMS * PARTIAL_SUMS;
    int64_t totals[2] = {0};

    for (size_t first = 0; first < whole; first += stretch) {
        int32_t partial[PARTIAL_SUMS] = {0};

        for (size_t start = first; start < min_u64(first + stretch, whole); start += PARTIAL_SUMS)
#pragma GCC unroll 1
            for (size_t i = 0; i < PARTIAL_SUMS; i++)
                partial[i] += integer_at(reading, start + i);
        for (size_t i = 0; i < PARTIAL_SUMS; i += 2) {
            totals[0] += partial[i];
            totals[1] += partial[i + 1];
        }
    }
    for (size_t i = whole; i < reading.count; i++)
        totals[i % 2] += integer_at(reading, i);
    sums[0] = (double)totals[0];
    sums[1] = (double)totals[1];
}

/* The same for short codes, a word of them at a time. */
SHARED_INLINE void sum_short_codes(struct reading reading, const struct short_codes *format,
                                   double sums[2])
{
    const size_t bits = sample_type_bits(reading.type);
    const size_t per_word = 32 / bits;
    uint32_t mask = for_each_code(bits / 8, format->mask);
    uint32_t sign = for_each_code(bits / 8, format->constant & format->mask);
    size_t whole = reading.count / per_word;

    for (size_t first = 0; first < whole; first += UINT16_MAX) {
        size_t count = min_u64(whole - first, UINT16_MAX);
        uint32_t counts[2] = {0};

        for (size_t i = first; i < first + count; i++) {
            uint32_t word = (fetch_narrow(SAMPLE_U32, false, reading.codes, i) & mask) ^ sign;

            UNROLLED
            for (size_t code = 0; code < per_word; code++)
                counts[code % 2] += word >> code * bits & ((1U << bits) - 1);
        }
        for (size_t i = 0; i < 2; i++)
            sums[i] += counts[i] * (double)format->count_size +
                       (double)(count * per_word) / 2 * format->least;
    }
    for (size_t i = whole * per_word; i < reading.count; i++)
        sums[i % 2] += integer_at(reading, i);
}

/* The same for any codes, each less one of `pivots`. */
SHARED_INLINE void sum_differences(struct reading reading, const double pivots[2], double sums[2])
{
    size_t whole = reading.count / PARTIAL_SUMS * PARTIAL_SUMS;
    double partial[PARTIAL_SUMS] = {0};
    double repeated[PARTIAL_SUMS];

    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        repeated[i] = pivots[i % 2];
    for (size_t start = 0; start < whole; start += PARTIAL_SUMS)
#pragma GCC unroll 1
        for (size_t i = 0; i < PARTIAL_SUMS; i++)
            partial[i] += wide_at(reading, start + i) - repeated[i];
    for (size_t i = whole; i < reading.count; i++)
        partial[i - whole] += wide_at(reading, i) - pivots[i % 2];
    for (size_t i = 0; i < PARTIAL_SUMS; i += 2) {
        sums[0] += partial[i];
        sums[1] += partial[i + 1];
    }
}

/* Wide codes are summed from the first of them, or float64 too would round off a small signal. */
SHARED_INLINE void find_mean(struct reading reading, const struct backend_plan *plan, size_t count,
                             struct origin *mean)
{
    double sums[2] = {0};

    reading.count = count;
    *mean = (struct origin){0};
    if (!is_narrow(reading.type)) {
        mean->code[0] = wide_at(reading, 0);
        mean->code[1] = wide_at(reading, plan->components - 1);
    }
    if (is_short_code(reading.type, reading.big_endian))
        sum_short_codes(reading, &plan->short_codes, sums);
    else if (is_narrow_integer(reading.type))
        sum_integers(reading, sums);
    else
        sum_differences(reading, mean->code, sums);
    if (plan->components == 1)
        sums[0] = sums[1] = sums[0] + sums[1];
    for (size_t i = 0; i < 2; i++)
        mean->fraction[i] = sums[i] / ((double)count / plan->components);
    origin_round(mean, plan->short_codes.bias);
}

SHARED_INLINE float sample_at(struct reading reading, size_t index, const struct origin *origin,
                              size_t component, double scale, bool dithers, const float *dither)
{
    if (!is_narrow(reading.type)) {
        double x =
            (wide_at(reading, index) - origin->code[component] - origin->fraction[component]) *
            scale;

        return dithers ? narrowed_with(x, dither[index]) : (float)x;
    }

    float code = narrow_at(reading, index);
    float high = origin->high[component];
    float low = origin->low[component];

    return dithers ? dithered_difference(code, high, low, (float)scale, dither[index])
                   : (code - high - low) * (float)scale;
}

SHARED_INLINE void decode_as(struct reading reading, struct origin origin, bool dithers,
                             const struct chain *chain, float *restrict to)
{
    double scale = chain->channel->decoder->scale;
    const float *restrict dither = chain->plan->dither;

#pragma GCC ivdep
    for (size_t i = 0; i < reading.count / 2; i++) {
        to[2 * i] = sample_at(reading, 2 * i, &origin, 0, scale, dithers, dither);
        to[2 * i + 1] = sample_at(reading, 2 * i + 1, &origin, 1, scale, dithers, dither);
    }
    if (reading.count % 2)
        to[reading.count - 1] =
            sample_at(reading, reading.count - 1, &origin, 0, scale, dithers, dither);
}

SHARED_INLINE void decode(struct reading reading, const struct chain *chain,
                          const struct origin *origin, struct samples samples)
{
    reading.count = samples.count;
    if (is_short_code(reading.type, reading.big_endian))
        return;
    if (chain->plan->dithers)
        decode_as(reading, *origin, true, chain, samples.to);
    else
        decode_as(reading, *origin, false, chain, samples.to);
}

SHARED_INLINE struct reading reading_as(enum sample_type type, bool big_endian,
                                        const struct chain *chain, const void *codes)
{
    const struct step_decoder *decoder = chain->channel->decoder;

    return (struct reading){type, big_endian, decoder->left, decoder->right, .codes = codes};
}

#define READ_AS(type, function, ...)                                                               \
    (sample_type_bits(type) > 8 && chain->plan->recipe->contract.input.format.big_endian           \
         ? function(reading_as(type, true, chain, codes), __VA_ARGS__)                             \
         : function(reading_as(type, false, chain, codes), __VA_ARGS__))

/* Returns from a call of `function` with the reading of `codes`. Packed ones have 16 bits now. */
#define RETURN_READING(...)                                                                        \
    switch (chain->plan->recipe->contract.input.format.type) {                                     \
    case SAMPLE_U8:                                                                                \
        return READ_AS(SAMPLE_U8, __VA_ARGS__);                                                    \
    case SAMPLE_S8:                                                                                \
        return READ_AS(SAMPLE_S8, __VA_ARGS__);                                                    \
    case SAMPLE_S12:                                                                               \
    case SAMPLE_S16_IIQQ:                                                                          \
    case SAMPLE_S16:                                                                               \
        return READ_AS(SAMPLE_S16, __VA_ARGS__);                                                   \
    case SAMPLE_S24:                                                                               \
        return READ_AS(SAMPLE_S24, __VA_ARGS__);                                                   \
    case SAMPLE_S32:                                                                               \
        return READ_AS(SAMPLE_S32, __VA_ARGS__);                                                   \
    case SAMPLE_U32:                                                                               \
        return READ_AS(SAMPLE_U32, __VA_ARGS__);                                                   \
    case SAMPLE_F32:                                                                               \
        return READ_AS(SAMPLE_F32, __VA_ARGS__);                                                   \
    case SAMPLE_F64:                                                                               \
        return READ_AS(SAMPLE_F64, __VA_ARGS__);                                                   \
    default:                                                                                       \
        return READ_AS(SAMPLE_U16, __VA_ARGS__);                                                   \
    }

void mean_of_codes(const struct chain *chain, const void *codes, size_t count, struct origin *mean)
{
    RETURN_READING(find_mean, chain->plan, count, mean)
}

void find_pivot(const struct chain *chain, const void *codes, size_t count, struct origin *pivot)
{
    mean_of_codes(chain, codes, count, pivot);
    if (!isfinite(pivot->fraction[0] + pivot->fraction[1])) {
        *pivot = chain->channel->origin;
    } else if (chain->plan->short_codes.bytes && !chain->plan->dithers) {
        /* A whole code is taken off exactly. */
        pivot->fraction[0] = rint(pivot->fraction[0]);
        pivot->fraction[1] = rint(pivot->fraction[1]);
        origin_round(pivot, chain->plan->short_codes.bias);
    }
}

static void decode_others(const struct chain *chain, const void *codes, const struct origin *origin,
                          struct samples samples)
{
    RETURN_READING(decode, chain, origin, samples)
}

void decode_codes(const struct chain *chain, const void *codes, const struct level *level,
                  struct samples samples)
{
    const float *background = level->background;
    float *x = samples.to;

    if (!chain->plan->short_codes.bytes)
        decode_others(chain, codes, level->origin, samples);
    else if (chain->plan->dithers)
        short_codes_to_samples(chain, codes, level, samples);
    else
        return short_codes_to_samples(chain, codes, level, samples);
    for (size_t i = 0; background && i < samples.count; i += LANES)
        floats_store(x + i, floats_load(x + i) - floats_load(background + i));
}
