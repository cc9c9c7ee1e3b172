/*
 * A filter bank within the fused kernel. A group filters a few lines at once, which share their
 * weights and most of their samples, and leaves them in shared memory for its teams.
 */
#pragma once

#include "cuda/kernels/rows.cuh"

#define BANK (SHAPE.bank)
#define BANK_CHANNELS shape_bank_channels(&SHAPE)

/* The addresses of the pages of the lines that the group filters next. */
DEVICE_INLINE const char **group_pages()
{
    return (const char **)(block_shared_memory() + FUSED.staged_at) +
           group_of_thread() * shape_bank_pages(&SHAPE);
}

/* Of one of the group's lines, among all that the block has. `channel` counts within the group. */
DEVICE_INLINE uint32_t bank_row(uint32_t line, uint32_t channel)
{
    return (line * FUSED.groups + group_of_thread()) * FUSED.group + channel;
}

/* The first line lies in the teams' own room, which their transforms then take for every line. */
DEVICE_INLINE char *bank_line(uint32_t line, uint32_t channel)
{
    return block_shared_memory() + bank_row(line, channel) * FUSED.team_bytes;
}

/* Under line-mean, the sums of the I and the Q codes of such a line. */
DEVICE_INLINE uint32_t *code_sums(uint32_t line, uint32_t channel)
{
    return (uint32_t *)(block_shared_memory() + FUSED.sums_at) + 2 * bank_row(line, channel);
}

/* For so many lines from `line` on. The pages of any that are missing repeat the last. */
DEVICE_INLINE void call_pages(const launch &tile, uint32_t line, uint32_t lines, uint32_t channel)
{
    const uint32_t stored = decoder_of(tile, channel).channel;
    const uint32_t end = (lines - 1) * BANK.hop + BANK.taps * SHAPE.length;
    const uint32_t step = ceiling(8 * CACHE_LINE_BYTES, PLACE_BITS);
    auto address_of = [&](uint32_t sample) {
        uint32_t in_group;

        return group_bit(tile, source_of(tile, line, sample), stored, 0, in_group) / 8;
    };

#pragma unroll 1
    for (uint32_t page = place_in_group(); page < shape_bank_pages(&SHAPE); page += GROUP_THREADS)
        group_pages()[page] = (const char *)address_of(min(page * BANK.page, end - BANK.page));
    if (shape_has_means(&SHAPE) && place_in_group() < 2 * FUSED.group)
        for (uint32_t each = 0; each < BANK.lines; each++)
            code_sums(each, 0)[place_in_group()] = 0;
    if (!tile.caches_input)
        return;
#pragma unroll 1
    for (uint32_t at = end - lines * BANK.hop + place_in_group() * step; at < end;
         at += GROUP_THREADS * step)
        prefetch(address_of(at));
}

/* Calls body(at, place, channel) for each sample of a thread, in the order of the input. */
template <typename Body> DEVICE_INLINE void each_bank_sample(Body body)
{
#pragma unroll
    for (uint32_t at = 0; at < BANK.places * BANK_CHANNELS; at++)
        body(at, at / BANK_CHANNELS, at % BANK_CHANNELS);
}

/* The same for each line, which body() gets first. */
template <typename Body> DEVICE_INLINE void each_bank_value(Body body)
{
#pragma unroll
    for (uint32_t line = 0; line < BANK.lines; line++)
        each_bank_sample(
            [&](uint32_t at, uint32_t later, uint32_t other) { body(line, at, later, other); });
}

/* Code `index` of `words`. One that fills its bytes takes a single instruction. */
DEVICE_INLINE level bank_level(const decoder &how, const uint32_t *words, uint32_t index)
{
    const bool is_byte = CODE_BITS == 8;

    if (!shape_fills_bytes(&SHAPE))
        return level_in(reader_from(nullptr, 0U, 0, how, false), words, 0, index);

    const uint32_t signs = !sample_type_is_signed(TYPE) ? 0 : is_byte ? 0x80808080 : 0x80008000;
    const uint32_t byte = index * CODE_BITS / 8 % 4;
    /* Bytes 4 to 7 are those of the bias, whose second has the sign that the code has lost. */
    const uint32_t order = is_byte ? 0x7604 + (byte << 4) : 0x7610 + byte * 0x11;

    return {step_float_of_bits(__byte_perm(words[index * CODE_BITS / WORD_BITS] ^ signs,
                                           step_bits_of_float(how.bias), order)),
            0, 0};
}

/* Those from `place` on, of the tap that begins at sample `tap` of the group's first line. */
DEVICE_INLINE void read_bank_samples(const launch &tile, uint32_t channel, uint32_t tap,
                                     uint32_t place, float2 *samples)
{
    const uint32_t page = max(BANK.page, 1U);
    const uint32_t bits = shape_bank_codes(&SHAPE) * CODE_BITS;
    const uint32_t unit = (bits | SHAPE.paging) & (0 - (bits | SHAPE.paging));
    const char *bytes = (group_pages() + place / page)[tap / page] + place % page * PLACE_BITS / 8;
    uint32_t words[2 * MOST_BANK_CODES + 1] = {};

#pragma unroll
    for (uint32_t bit = 0; bit < bits; bit += unit) {
        const uint4 some = load_aligned(reader_from(bytes + bit / 8, 0U, 0, {}, false), 0, unit);
        const uint32_t each[] = {some.x, some.y, some.z, some.w};

#pragma unroll
        for (uint32_t word = 0; word < unit / WORD_BITS; word++)
            words[bit / WORD_BITS + word] = each[word];
    }
    each_bank_sample([&](uint32_t at, uint32_t later, uint32_t other) {
        const decoder how = decoder_of(tile, channel + other);
        auto code = [&](uint32_t part) {
            return bank_level(how, words,
                              at * COMPONENTS + (SHAPE.is_complex ? part ^ SHAPE.swap_iq : 0));
        };

        samples[at] = common_sample(how, {code(0), code(1)}, place + later);
    });
}

/* Moves so many floats, a power of two, in the widest vectors that they fill. */
template <typename Move> DEVICE_INLINE void each_vector(uint32_t floats, Move move)
{
#pragma unroll
    for (uint32_t at = 0; at < floats; at += 4) {
        if (floats >= 4)
            move(at, float4{});
        else if (floats == 2)
            move(at, float2{});
        else
            move(at, float{});
    }
}

/* For each of a group's lines, something of each sample that a thread takes from a tap. */
using bank_values = float2[MOST_BANK_LINES][MOST_BANK_CODES];
using bank_means = mean[MOST_BANK_LINES][MOST_BANK_CODES]; /* of each channel */

/* Calls body(tap, the samples of each line in it). */
template <typename Body>
DEVICE_INLINE void each_tap(const launch &tile, uint32_t channel, uint32_t place, Body body)
{
    const uint32_t lead = shape_bank_lead(&SHAPE);
    bank_values samples;

#pragma unroll
    for (uint32_t tap = 0; tap < BANK.taps; tap++) {
#pragma unroll
        for (uint32_t line = 0; line < BANK.lines; line++) {
            if (tap > 0 && line + lead < BANK.lines)
                each_bank_sample([&](uint32_t at, uint32_t, uint32_t) {
                    samples[line][at] = samples[line + lead][at];
                });
            else
                read_bank_samples(tile, channel, line * BANK.hop + tap * SHAPE.length, place,
                                  samples[line]);
        }
        body(tap, samples);
    }
}

/* Calls body(line, channel of the group) for each of the group's rows. */
template <typename Body> DEVICE_INLINE void each_bank_row(Body body)
{
#pragma unroll
    for (uint32_t row = 0; row < BANK.lines * BANK_CHANNELS; row++)
        body(row / BANK_CHANNELS, row % BANK_CHANNELS);
}

/* Calls body(the first of a thread's places) until the group has had all. */
template <typename Body> DEVICE_INLINE void each_bank_place(Body body)
{
#pragma unroll 1
    for (uint32_t place = place_in_group() * BANK.places; place < SHAPE.length;
         place += GROUP_THREADS * BANK.places)
        body(place);
}

/* Adds to code_sums(). The taps of a few places sum exactly in float32, and integers do the rest.
 */
DEVICE_INLINE void sum_codes(const launch &tile, uint32_t channel)
{
    int32_t totals[MOST_BANK_LINES][MOST_BANK_CODES][2] = {};

    each_bank_place([&](uint32_t place) {
        bank_values sums = {};

        each_tap(tile, channel, place, [&](uint32_t, const bank_values &samples) {
            each_bank_value([&](uint32_t line, uint32_t at, uint32_t, uint32_t other) {
                sums[line][other] = sums[line][other] + samples[line][at];
            });
        });
        each_bank_row([&](uint32_t line, uint32_t other) {
            totals[line][other][0] += (int32_t)sums[line][other].x;
            totals[line][other][1] += (int32_t)sums[line][other].y;
        });
    });
    each_bank_row([&](uint32_t line, uint32_t other) {
#pragma unroll
        for (uint32_t part = 0; part < COMPONENTS; part++)
            atomicAdd(code_sums(line, other) + part, (uint32_t)totals[line][other][part]);
    });
}

DEVICE_INLINE mean mean_of_codes(uint32_t line, uint32_t channel)
{
    const uint32_t *sums = code_sums(line, channel);
    auto part = [&](uint32_t mask) {
        return make_float2((float)(int32_t)(sums[0] & mask), (float)(int32_t)(sums[1] & mask));
    };

    return mean_of(twofold{part(~LOW_BYTE), {}} + part(LOW_BYTE), BANK.taps * SHAPE.length);
}

DEVICE_INLINE void store_places(float *to, const float2 *sums)
{
    alignas(VECTOR_BYTES) float values[MOST_BANK_CODES];

#pragma unroll
    for (uint32_t at = 0; at < BANK.places * COMPONENTS; at++) {
        const float2 sum = sums[at / COMPONENTS * BANK_CHANNELS];

        values[at] = at % COMPONENTS ? sum.y : sum.x;
    }
    each_vector(BANK.places * COMPONENTS, [&](uint32_t at, auto vector) {
        using type = decltype(vector);

        *(type *)(to + at) = *(const type *)(values + at);
    });
}

DEVICE_INLINE void filter_places(const launch &tile, uint32_t channel, uint32_t place,
                                 const bank_means &levels)
{
    bank_values sums = {};
    float whole_weights[MOST_BANK_CODES] = {};

    each_tap(tile, channel, place, [&](uint32_t tap, const bank_values &samples) {
        alignas(VECTOR_BYTES) float weights[MOST_BANK_CODES];

        each_vector(BANK.places, [&](uint32_t at, auto vector) {
            using type = decltype(vector);

            *(type *)(weights + at) =
                __ldg((const type *)(tile.window + place + (tap * SHAPE.length + at)));
        });
        each_bank_value([&](uint32_t line, uint32_t at, uint32_t later, uint32_t other) {
            sums[line][at] = multiply_add(samples[line][at] - levels[line][other].most,
                                          weights[later], sums[line][at]);
            if (line == 0 && other == 0)
                whole_weights[later] += weights[later];
        });
    });
    if (shape_has_means(&SHAPE))
        each_bank_value([&](uint32_t line, uint32_t at, uint32_t later, uint32_t other) {
            sums[line][at] = less_rest(decoder_of(tile, channel + other), sums[line][at],
                                       whole_weights[later], levels[line][other]);
        });
    each_bank_row([&](uint32_t line, uint32_t other) {
        store_places((float *)bank_line(line, other) + place * COMPONENTS, sums[line] + other);
    });
}

/* Of the pages that were called. `channel` is the first of the group. */
DEVICE_INLINE void filter_lines(const launch &tile, uint32_t channel)
{
    bank_means levels = {};

    if (shape_has_means(&SHAPE)) {
        sum_codes(tile, channel);
        sync_group();
        each_bank_row([&](uint32_t line, uint32_t other) {
            levels[line][other] = mean_of_codes(line, other);
        });
    }
    each_bank_place([&](uint32_t place) { filter_places(tile, channel, place, levels); });
}
