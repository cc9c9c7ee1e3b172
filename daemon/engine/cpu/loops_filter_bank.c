/* Weights the segments of lines and adds them, as filter_bank.h describes it. */
#include "daemon/engine/cpu/walk.h"

#define TAPS_AT_ONCE 4    /* their weights stay in registers, beside the sums */
#define MOST_LONE_LINES 2 /* for more, BANK_LINES at once are faster */

struct filter {
    const struct filter_bank *bank;
    const char *const *segments; /* from the first line's first */
    float origin;                /* these two are for codes */
    float scale;
    float *sums;
    size_t pitch; /* from one line's to the next */
};

/* What segments hold. It is a constant, which leaves no branch. */
struct items {
    size_t bytes;
    bool has_origin;
};

SHARED_INLINE floats samples_at(struct items items, const char *segment, size_t at, floats origin)
{
    if (items.bytes == sizeof(float))
        return floats_load(segment + at * items.bytes);

    floats codes =
        __builtin_convertvector(indices_widen(items.bytes, segment + at * items.bytes), floats);

    return items.has_origin ? codes - origin : codes;
}

/* Every line takes its taps in their order, so that its bits do not depend on its neighbours. */
SHARED_INLINE void add_taps(struct items items, size_t lines, size_t taps,
                            const char *const *segments, size_t at, floats origin,
                            const float *weights, floats *sums)
{
    floats held[TAPS_AT_ONCE];

    UNROLLED
    for (size_t tap = 0; tap < taps; tap++)
        held[tap] = floats_load(weights + tap * LANES);
    UNROLLED
    for (size_t segment = 0; segment < lines + taps - 1; segment++) {
        floats x = samples_at(items, segments[segment], at, origin);

        /* Or the compiler loads all segments first, and keeps the sums in memory. */
        __asm__ volatile("" ::: "memory");
        UNROLLED
        for (size_t tap = 0; tap < taps; tap++)
            if (segment >= tap && segment - tap < lines)
                sums[segment - tap] = floats_fma(x, held[tap], sums[segment - tap]);
    }
}

SHARED_INLINE void filter_as(struct items items, size_t lines, struct filter filter)
{
    const struct filter_bank bank = *filter.bank;
    size_t pitch = filter.pitch;
    floats origin = floats_of(filter.origin);

    for (size_t at = 0; at < bank.floats; at += LANES) {
        const float *weights = bank.weights + at * bank.taps;
        floats sums[BANK_LINES] = {0};
        size_t tap = 0;

        for (; tap + TAPS_AT_ONCE <= bank.taps; tap += TAPS_AT_ONCE)
            add_taps(items, lines, TAPS_AT_ONCE, filter.segments + tap, at, origin,
                     weights + tap * LANES, sums);
        for (; tap < bank.taps; tap++)
            add_taps(items, lines, 1, filter.segments + tap, at, origin, weights + tap * LANES,
                     sums);
        UNROLLED
        for (size_t line = 0; line < lines; line++)
            floats_store(filter.sums + line * pitch + at,
                         items.bytes == sizeof(float) ? sums[line] : sums[line] * filter.scale);
    }
    for (size_t line = 0; line < lines; line++)
        row_store(filter.sums + line * pitch + bank.floats, (struct complexes){0});
}

/* Lines past `count` are made of stale segments, and never used. */
SHARED_INLINE void filter_some(struct items items, struct filter filter, size_t count)
{
    if (count > MOST_LONE_LINES)
        return filter_as(items, BANK_LINES, filter);
    for (; count > 0; count--, filter.segments++, filter.sums += filter.pitch)
        filter_as(items, 1, filter);
}

static void filter_items(size_t bytes, const struct filter *filter, size_t count)
{
    if (bytes == sizeof(float))
        filter_some((struct items){sizeof(float), false}, *filter, count);
    else if (bytes == sizeof(int8_t) && filter->origin == 0)
        filter_some((struct items){sizeof(int8_t), false}, *filter, count);
    else if (bytes == sizeof(int8_t))
        filter_some((struct items){sizeof(int8_t), true}, *filter, count);
    else if (filter->origin == 0)
        filter_some((struct items){sizeof(int16_t), false}, *filter, count);
    else
        filter_some((struct items){sizeof(int16_t), true}, *filter, count);
}

void filter_whole_line(const struct backend_plan *plan, const struct workspace *space)
{
    const struct filter_bank *bank = &plan->bank;
    const char *segments[LIMIT_TAPS];

    for (size_t tap = 0; tap < bank->taps; tap++)
        segments[tap] = (const char *)(space->samples + tap * bank->floats);
    filter_items(sizeof(float), &(struct filter){bank, segments, .sums = space->resampled}, 1);
}

/* A segment holds the count from the least code, less this, so that it has a sign. */
static uint32_t middle_count(const struct short_codes *format)
{
    return 1U << (8 * format->bytes - 1);
}

/* A vector at a time, whatever their size. */
static void keep_codes(const struct backend_plan *plan, const char *codes, char *to)
{
    const struct short_codes *format = &plan->short_codes;
    uint32_t each = format->bytes == 1 ? 0x01010101 : 0x00010001;
    uint32_t mask = format->mask * each;
    uint32_t sign = ((format->constant & format->mask) ^ middle_count(format)) * each;
    size_t bytes = (size_t)plan->bank.floats * format->bytes;
    size_t at = 0;
    words last = {0};

    for (; at + sizeof(words) <= bytes; at += sizeof(words))
        floats_store(to + at, (floats)(((words)floats_load(codes + at) & mask) ^ sign));
    memcpy(&last, codes + at, bytes - at);
    floats_store(to + at, (floats)((last & mask) ^ sign));
}

static void keep_segment(const struct chain *chain, const void *codes, char *to)
{
    if (chain->plan->bank.item_bytes < sizeof(float))
        return keep_codes(chain->plan, codes, to);

    struct workspace space = {.samples = (float *)to};

    decode_codes(&(struct chain){chain->plan, &space, chain->channel, chain->state}, codes,
                 &(struct level){&chain->channel->origin, NULL});
}

/* `number` counts from the first segment of the line at the walk's `input`. */
static char *segment_of(const struct walk *walk, const struct chain *chain, size_t number)
{
    const struct filter_bank *bank = &walk->plan->bank;
    size_t place = (walk->lines_taken + number) % bank_segments(bank);

    return chain->state->bank.segments + place * bank->pitch * bank->item_bytes;
}

static void take_segment(const struct walk *walk, size_t number)
{
    const struct contract *contract = &walk->plan->recipe->contract;
    struct cursor input = walk->input;

    cursor_skip(&input, number * (contract->length / walk->plan->bank.phases),
                contract->kept.samples);
    cursor_settle(&input);

    struct line_source source = line_source_at(walk->plan, &input);

    for (uint32_t member = 0; member < walk->channels; member++) {
        struct chain chain = chain_of(walk, member);

        keep_segment(&chain, fetch_codes(&chain, &source), segment_of(walk, &chain, number));
    }
}

/* Of the `count` lines at the walk's `input`, every so many from `phase` on. */
static void filter_phase(const struct walk *walk, const struct chain *chain, size_t phase,
                         size_t count)
{
    const struct filter_bank *bank = &walk->plan->bank;
    const struct short_codes *format = &walk->plan->short_codes;
    const char *segments[LIMIT_TAPS + BANK_LINES];
    struct filter filter = {bank, segments, .sums = chain->state->bank.sums + phase * bank->pitch,
                            .pitch = bank->phases * bank->pitch};

    if (bank->item_bytes < sizeof(float)) {
        filter.origin =
            (float)((chain->channel->decoder->offset - format->least) / format->count_size -
                    middle_count(format));
        filter.scale = chain->channel->scale * format->count_size;
    }
    for (size_t i = 0; i < bank_segments(bank) / bank->phases; i++)
        segments[i] = segment_of(walk, chain, phase + i * bank->phases);
    filter_items(bank->item_bytes, &filter, divide_up(count - phase, bank->phases));
}

void filter_lines(const struct walk *walk)
{
    const struct filter_bank *bank = &walk->plan->bank;
    size_t count = min_u64(bank->lines, walk->part->lines - walk->lines_before - walk->lines_taken);
    size_t shared = bank_segments(bank) - bank->lines;

    for (size_t number = bank->lines > 1 && walk->lines_taken > 0 ? shared : 0;
         number < shared + count; number++)
        take_segment(walk, number);
    for (uint32_t member = 0; member < walk->channels; member++) {
        struct chain chain = chain_of(walk, member);

        for (size_t phase = 0; phase < min_u64(bank->phases, count); phase++)
            filter_phase(walk, &chain, phase, count);
    }
}
