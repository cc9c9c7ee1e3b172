/* Brings the signal into a filter bank's ring, as filter_bank.h describes it. */
#include "daemon/engine/cpu/bank_ring.h"
#include "daemon/engine/cpu/short_codes.h"

/* A vector at a time, whatever their size. */
static void keep_short_codes(const struct short_codes *format, const char *codes, size_t bytes,
                             char *to)
{
    uint32_t mask = for_each_code(format->bytes, format->mask);
    uint32_t sign =
        for_each_code(format->bytes, (format->constant & format->mask) ^ middle_count(format));
    size_t at = 0;
    words last = {0};

    for (; at + sizeof(words) <= bytes; at += sizeof(words))
        floats_store(to + at, (floats)(((words)floats_load(codes + at) & mask) ^ sign));
    if (at == bytes)
        return;
    memcpy(&last, codes + at, bytes - at);
    floats_store(to + at, (floats)((last & mask) ^ sign));
}

/* For items that have just been written. */
static void mirror(const struct chain *chain, size_t at, size_t count)
{
    const struct filter_bank *bank = &chain->plan->bank;
    char *from = chain->state->bank.ring + at * bank->item_bytes;

    if (at < bank->mirrored)
        memcpy(from + ring_items(bank) * bank->item_bytes, from,
               min_u64(count, bank->mirrored - at) * bank->item_bytes);
}

static void keep_half(const struct chain *chain, const void *codes, size_t place, size_t half)
{
    const struct backend_plan *plan = chain->plan;
    const struct filter_bank *bank = &plan->bank;
    const struct origin *origin = &chain->channel->origin;
    size_t count = (size_t)bank->halves[half] * plan->components;
    size_t at = place * bank->chunk_pitch + half * bank->halves[0] * plan->components;
    char *to = chain->state->bank.ring + at * bank->item_bytes;

    if (bank->takes_mean) {
        struct origin *mean = &chain->state->bank.means[2 * place + half];

        mean_of_codes(chain, codes, count, mean);
        origin = mean;
    }
    if (!bank->holds_codes)
        decode_codes(chain, codes, &(struct level){origin, NULL},
                     (struct samples){(float *)to, count});
    else if (plan->short_codes.bytes)
        keep_short_codes(&plan->short_codes, codes, count * bank->item_bytes, to);
    else
        memcpy(to, codes, count * sizeof(float));
    mirror(chain, at, count);
}

/* So many samples, from that one of the line at the walk's `input`. */
static struct line_source source_at(const struct walk *walk, size_t sample, size_t count)
{
    struct cursor input = walk->input;

    cursor_skip(&input, sample, walk->plan->recipe->contract.kept.samples);
    cursor_settle(&input);
    return line_source_at(walk->plan, &input, (uint32_t)count);
}

static void copy_to_ring(const struct chain *chain, const float *samples, size_t count, size_t at)
{
    size_t end = ring_items(&chain->plan->bank);

    for (size_t some; count > 0; count -= some, samples += some, at += some) {
        at = wrapped(at, end);
        some = min_u64(count, end - at);
        memcpy(chain->state->bank.ring + at * sizeof(float), samples, some * sizeof(float));
        mirror(chain, at, some);
    }
}

/* Such samples go through highpass with their neighbours. The line's first chunk is at `first`. */
static void take_highpassed(const struct walk *walk, size_t first, size_t sample, size_t count)
{
    const struct backend_plan *plan = walk->plan;
    size_t width = plan->recipe->background.width;
    size_t before = min_u64(width, sample);
    size_t after = min_u64(width, samples_with_taps(plan) - sample - count);
    size_t values = (before + count + after) * plan->components;
    struct line_source source = source_at(walk, sample - before, before + count + after);

    for (uint32_t member = 0; member < walk->channels; member++) {
        struct chain chain = chain_of(walk, member);

        highpass_codes(&chain, fetch_codes(&chain, &source), after ? 0 : plan->line_floats - values,
                       values);
        copy_to_ring(&chain, walk->space->samples + before * plan->components,
                     count * plan->components,
                     first * plan->bank.chunk_pitch + sample * plan->components);
    }
}

/* Of chunk `number`, counted from the one at `first`, with which the line at `input` begins. */
static void take_half(const struct walk *walk, size_t first, size_t number, size_t half)
{
    const struct filter_bank *bank = &walk->plan->bank;
    size_t width = walk->plan->recipe->background.width;
    size_t sample = width + number * bank->chunk_step + half * bank->halves[0];

    if (width)
        return take_highpassed(walk, first, sample, bank->halves[half]);

    struct line_source source = source_at(walk, sample, bank->halves[half]);

    for (uint32_t member = 0; member < walk->channels; member++) {
        struct chain chain = chain_of(walk, member);

        keep_half(&chain, fetch_codes(&chain, &source), wrapped(first + number, bank->ring_chunks),
                  half);
    }
}

void fill_ring(const struct walk *walk, size_t first, size_t count)
{
    const struct filter_bank *bank = &walk->plan->bank;
    size_t shared = 2 * (size_t)bank->line_chunks - 1; /* halves that the line before had too */
    bool has_shared = walk->lines_taken > 0 && (bank->is_gapless || bank->lines > 1);
    size_t width = walk->plan->recipe->background.width;

    for (size_t i = has_shared ? shared : 0; i < shared + 2 * count; i++)
        if (bank->halves[i % 2])
            take_half(walk, first, i / 2, i % 2);
    if (width) {
        take_highpassed(walk, first, 0, width);
        take_highpassed(walk, first, samples_with_taps(walk->plan) - width, width);
    }
}
