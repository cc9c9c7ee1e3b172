/*
 * Decodes the commonest codes, those of 8 or 16 bits, with few instructions. A code goes into the
 * mantissa of a constant, and the origin that is then subtracted has that constant in it.
 */
#include "daemon/engine/cpu/loops.h"

/* For floats with even and with odd numbers in turn, or for only one kind. */
struct short_decoder {
    words mask;
    words constant; /* it also flips a signed code's sign */
    floats origin;
    floats scale;
    floats rest;
};

SHARED_INLINE struct short_decoder decoder_for(const struct chain *chain,
                                               const struct origin *origin, indices is_odd)
{
    const struct short_codes *codes = &chain->plan->short_codes;

    return (struct short_decoder){
        .mask = codes->mask + (words){0},
        .constant = codes->constant + (words){0},
        .origin = floats_select(is_odd, floats_of(origin->high[1]), floats_of(origin->high[0])),
        .scale = floats_of(chain->channel->scale),
        .rest = floats_select(is_odd, floats_of(origin->low[1]), floats_of(origin->low[0])) *
                -chain->channel->scale,
    };
}

SHARED_INLINE floats decoded(const struct short_decoder *decoder, words raw)
{
    floats code = (floats)((raw & decoder->mask) ^ decoder->constant);

    return floats_fma(code - decoder->origin, decoder->scale, decoder->rest);
}

/* A load at the line's end would read further than a piece allows, so it reads from a copy. */
SHARED_INLINE words load_last(size_t bytes, const char *from, size_t left)
{
    char copy[sizeof(words)] = {0};

    memcpy(copy, from, min_u64(left, sizeof(copy)));
    return words_widen(bytes, copy);
}

SHARED_INLINE void samples_of(size_t bytes, bool subtracts, const struct chain *chain,
                              const char *codes, const struct level *level)
{
    struct short_decoder decoder = decoder_for(chain, level->origin, LANE_NUMBERS % 2 == 1);
    const float *background = level->background;
    size_t count = chain->plan->line_floats;
    float *to = chain->space->samples;
    size_t i = 0;

#define PUT(raw)                                                                                   \
    floats_store(to + i,                                                                           \
                 decoded(&decoder, raw) - (subtracts ? floats_load(background + i) : (floats){0}))
    for (; i + LANES <= count; i += LANES)
        PUT(words_widen(bytes, codes + i * bytes));
    if (i < count)
        PUT(load_last(bytes, codes + i * bytes, (count - i) * bytes));
#undef PUT
}

/* Each lane takes two codes, so that they come apart with no shuffle. */
SHARED_INLINE void rows_of(size_t bytes, bool subtracts, const struct chain *chain,
                           const char *codes, const struct level *level)
{
    const struct backend_plan *plan = chain->plan;
    struct short_decoder even = decoder_for(chain, level->origin, (indices){0});
    struct short_decoder odd = decoder_for(chain, level->origin, ~(indices){0});
    struct planes window = {plan->window.re, plan->halved ? plan->window.im : plan->window.re};
    const float *background = level->background;
    size_t count = plan->line_floats;
    size_t columns = plan->fft.columns;
    float *row = chain->space->rows;
    size_t at = 0;

#define PUT(pairs)                                                                                 \
    do {                                                                                           \
        words raw = (pairs);                                                                       \
        struct complexes x = {decoded(&even, raw), decoded(&odd, raw >> 8 * bytes)};               \
                                                                                                   \
        if (subtracts)                                                                             \
            x = minus(x, pairs_load(background + 2 * at));                                         \
        row_store(row, times_each(x, planes_load(window, at)));                                    \
    } while (0)
    for (; 2 * (at + LANES) <= count; at += columns, row += ROW_FLOATS)
        PUT(words_widen(2 * bytes, codes + 2 * at * bytes));
    for (; 2 * at < count; at += columns, row += ROW_FLOATS)
        PUT(load_last(2 * bytes, codes + 2 * at * bytes, (count - 2 * at) * bytes));
#undef PUT
    clear_rows_from(plan, chain->space, row);
}

#define FOR_EACH_KIND(function)                                                                    \
    (chain->plan->short_codes.bytes == 1                                                           \
         ? (level->background ? function(1, true, chain, codes, level)                             \
                              : function(1, false, chain, codes, level))                           \
         : (level->background ? function(2, true, chain, codes, level)                             \
                              : function(2, false, chain, codes, level)))

void short_codes_to_samples(const struct chain *chain, const void *codes, const struct level *level)
{
    FOR_EACH_KIND(samples_of);
}

void short_codes_to_rows(const struct chain *chain, const void *codes, const struct level *level)
{
    FOR_EACH_KIND(rows_of);
}
