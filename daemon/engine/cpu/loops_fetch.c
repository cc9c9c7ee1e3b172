/* Brings one channel's codes side by side, from any layout and from several lines of the input. */
#include "daemon/engine/cpu/loops.h"

/* Transposes the 16 bytes at each of `count` samples into the arrays of words, from word `at`. */
static void split_words(const struct chain *chain, const char *from, size_t count, size_t at)
{
    size_t stride = chain->plan->sample_stride;
    uint32_t *to = chain->space->words + at;
    size_t pitch = (size_t)(workspace_words(chain->plan, chain->space, 1) - chain->space->words);
    size_t i = 0;

    for (; i + LANES <= count; i += LANES) {
        const void *samples[LANES];
        floats columns[QUAD];

        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            samples[lane] = from + lane * stride;
        quads_transpose(samples, i * stride, columns);
        UNROLLED
        for (size_t word = 0; word < QUAD; word++)
            floats_store(to + word * pitch + i, columns[word]);
    }
    for (; i < count; i++)
        for (size_t word = 0; word < QUAD; word++)
            memcpy(to + word * pitch + i, from + i * stride + word * sizeof(*to), sizeof(*to));
}

/* The samples that start at byte `byte` of those 16. */
static const void *codes_from_words(const struct chain *chain, size_t byte)
{
    const uint32_t *restrict from = workspace_words(chain->plan, chain->space, byte / 4);
    const uint32_t *restrict next = workspace_words(chain->plan, chain->space, byte / 4 + 1);
    size_t count = round_up(chain->plan->recipe->contract.length, VARIANT_MAX_LANES);
    uint32_t shift = byte % 4 * 8;
    void *restrict to = chain->space->codes;

    switch (chain->plan->sample_bytes) {
    case 1:
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)(from[i] >> shift);
        return to;
    case 2:
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = (uint16_t)(from[i] >> shift);
        return to;
    case 4:
        return from;
    default:
        for (size_t i = 0; i < count; i += LANES)
            pairs_store((float *)to + 2 * i,
                        (struct complexes){floats_load(from + i), floats_load(next + i)});
        return to;
    }
}

SHARED_INLINE void gather(size_t size, const char *from, size_t stride, size_t count, char *to)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * stride, size);
}

/* Whether several channels share one transposition. */
static bool goes_by_words(const struct backend_plan *plan)
{
    return plan->sample_stride > plan->sample_bytes && plan->sample_bytes != 3 &&
           plan->sample_bytes < QUAD_BYTES;
}

/* Takes `count` samples of one line of the input to `words` or `codes`, from sample `at` on. */
static void take_excerpt(const struct chain *chain, const struct cursor *input, size_t count,
                         size_t at)
{
    const struct backend_plan *plan = chain->plan;
    const struct contract *contract = &plan->recipe->contract;
    const struct geometry *geometry = &contract->input;
    uint64_t line_bit = cursor_line_bit(input, geometry);
    char *to = (char *)chain->space->codes + at * plan->sample_bytes;

    if (plan->sample_stride == 0)
        return unpack_codes(geometry->format.type, input->piece->data, line_bit,
                            code_index(geometry, chain->channel->decoder->channel,
                                       contract->kept.first_sample + (uint32_t)input->sample),
                            geometry->planar ? 1 : geometry->channels, count, (uint16_t *)to);

    const char *from = (const char *)input->piece->data + line_bit / 8 +
                       chain->channel->first_byte + input->sample * plan->sample_stride;

    if (plan->sample_stride == plan->sample_bytes)
        memcpy(to, from, count * plan->sample_bytes);
    else if (goes_by_words(plan))
        split_words(chain, from, count, at);
    else if (plan->sample_bytes == 3)
        gather(3, from, plan->sample_stride, count, to);
    else
        gather(QUAD_BYTES, from, plan->sample_stride, count, to);
}

static void take_line(const struct chain *chain, struct cursor input)
{
    const struct contract *contract = &chain->plan->recipe->contract;

    for (size_t at = 0; at < contract->length; input.line++, input.sample = 0) {
        size_t count = min_u64(contract->length - at, contract->kept.samples - input.sample);

        cursor_settle(&input);
        take_excerpt(chain, &input, count, at);
        at += count;
    }
}

const void *fetch_codes(const struct chain *chain, struct line_source *line)
{
    const struct backend_plan *plan = chain->plan;
    uint64_t byte = chain->channel->first_byte;

    if (line->data && plan->sample_stride == plan->sample_bytes)
        return line->data + byte;
    if (!goes_by_words(plan)) {
        take_line(chain, line->start);
        return chain->space->codes;
    }
    if (!line->has_words || byte - line->words_byte >= QUAD_BYTES) {
        take_line(chain, line->start);
        line->words_byte = byte;
        line->has_words = true;
    }
    return codes_from_words(chain, byte - line->words_byte);
}
