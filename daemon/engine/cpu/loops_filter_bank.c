/* Leads a filter bank's taps to their segments, and has them take off offset and background. */
#include "daemon/engine/cpu/bank_ring.h"
#include "daemon/engine/cpu/taps.h"

void filter_whole_line(const struct backend_plan *plan, const struct workspace *space)
{
    const struct filter_bank *bank = &plan->bank;
    const char *segments[LIMIT_TAPS];

    for (size_t tap = 0; tap < bank->taps; tap++)
        segments[tap] = (const char *)(space->samples + tap * bank->floats);
    sum_taps(&(struct filter){bank, segments, .sums = space->resampled}, 1);
}

/* What is still to be done to the lines of one phase. */
struct corrections {
    floats origins[SLIDING_LINES];
    struct pair factors[LIMIT_TAPS * SLIDING_LINES];
};

/* A code, in the units of a ring that holds codes. */
static double item_of(const struct short_codes *format, double code)
{
    return format->bytes ? (code - format->least) / format->count_size - middle_count(format)
                         : code;
}

static double step_between(const struct origin *from, const struct origin *to, size_t part)
{
    return (to->code[part] - from->code[part]) + (to->fraction[part] - from->fraction[part]);
}

/* The mean of the line whose first chunk is at `place`, less that of this chunk's rest. */
static void find_excess(const struct chain *chain, size_t place, double excess[2])
{
    const struct filter_bank *bank = &chain->plan->bank;
    const struct origin *means = chain->state->bank.means;
    const struct origin *first = &means[2 * place + 1];
    double sums[2] = {0};

    for (size_t half = !bank->halves[0]; half < 2; half++) {
        size_t chunks = bank->line_chunks + !half;

        for (size_t i = 0; i < chunks; i += bank->phases)
            for (size_t part = 0; part < 2; part++)
                sums[part] +=
                    bank->halves[half] *
                    step_between(first, &means[2 * wrapped(place + i, bank->ring_chunks) + half],
                                 part);
    }
    for (size_t part = 0; part < 2; part++)
        excess[part] = sums[part] / (double)samples_with_taps(chain->plan);
}

/* Codes lose an origin near the line's mean, and one shift makes up the difference. */
static void centre_codes(const struct chain *chain, size_t place, size_t line,
                         struct corrections *corrections)
{
    const struct short_codes *format = &chain->plan->short_codes;
    const struct origin *first = &chain->state->bank.means[2 * place + 1];
    struct pair origin;
    double excess[2];

    find_excess(chain, place, excess);
    for (size_t part = 0; part < 2; part++) {
        double mean = item_of(format, first->fraction[part] + excess[part]);
        /* As in origin_round(). */
        volatile float near =
            (float)(format->bytes ? rint(mean / EXACT_OFFSET_STEP) * EXACT_OFFSET_STEP : mean);

        origin.parts[part] = near;
        corrections->factors[line].parts[part] = (float)(near - mean);
    }
    corrections->origins[line] = pair_in_turn(&origin);
}

/* Each segment of samples has lost its own mean, so each tap needs a shift. */
static void centre_samples(const struct chain *chain, size_t place, size_t line,
                           struct corrections *corrections)
{
    const struct filter_bank *bank = &chain->plan->bank;
    const struct origin *means = chain->state->bank.means + 1;
    double excess[2];

    find_excess(chain, place, excess);
    for (size_t tap = 0; tap < bank->taps; tap++) {
        size_t own = wrapped(place + tap * bank->phases, bank->ring_chunks);

        for (size_t part = 0; part < 2; part++)
            corrections->factors[tap * SLIDING_LINES + line].parts[part] =
                (float)((step_between(&means[2 * place], &means[2 * own], part) - excess[part]) *
                        chain->channel->decoder->scale);
    }
}

/* Has the filter take the offset and the background from its lines, the first at `place`. */
static void correct(const struct chain *chain, size_t place, struct corrections *corrections,
                    struct filter *filter)
{
    const struct backend_plan *plan = chain->plan;
    const struct filter_bank *bank = &plan->bank;
    float origin =
        bank->holds_codes ? (float)item_of(&plan->short_codes, chain->channel->decoder->offset) : 0;

    for (size_t line = 0; line < bank->lines / bank->phases; line++) {
        size_t own = wrapped(place + line * bank->phases, bank->ring_chunks);

        corrections->origins[line] = floats_of(origin);
        corrections->factors[line] = (struct pair){{-1, -1}};
        if (bank->takes_mean && bank->holds_codes)
            centre_codes(chain, own, line, corrections);
        else if (bank->takes_mean)
            centre_samples(chain, own, line, corrections);
    }
    filter->origins = corrections->origins;
    filter->kind = bank->weight_totals ? OWN_ORIGINS : origin != 0 ? COMMON_ORIGIN : NO_ORIGIN;
    if (bank->weight_totals)
        filter->shifts = (struct shifts){1, corrections->factors, bank->weight_totals};
    else if (bank->takes_mean)
        filter->shifts = (struct shifts){bank->taps, corrections->factors, bank->weights};
    else if (bank->backgrounds)
        filter->shifts =
            (struct shifts){1, corrections->factors,
                            bank->backgrounds + (chain->channel - plan->channels) * bank->pitch};
}

/* As a filter wants them, for the lines from the one at `place`. */
static void list_segments(const struct chain *chain, size_t place, const char **to)
{
    const struct filter_bank bank = chain->plan->bank;
    const char *ring = chain->state->bank.ring;
    size_t end = ring_items(&bank);
    size_t lines = bank.is_gapless ? bank.lines : 1;
    size_t count = bank.is_gapless ? bank.taps : bank.ring_chunks / bank.phases;

    for (size_t line = 0; line < lines; line++) {
        size_t at = (place + line) * bank.chunk_pitch;

        for (size_t i = 0; i < count; i++, at += bank.segment_pitch)
            to[i * lines + line] = ring + wrapped(at, end) * bank.item_bytes;
    }
}

/* Of `count` lines from the one at `first`, those of a phase. Any others are stale and unused. */
static void filter_phase(const struct chain *chain, size_t first, size_t phase, size_t count)
{
    const struct filter_bank *bank = &chain->plan->bank;
    size_t place = wrapped(first + phase, bank->ring_chunks);
    const char *segments[GAPLESS_LINES * LIMIT_TAPS];
    struct corrections corrections;
    struct filter filter = {
        .bank = bank,
        .segments = segments,
        .scale = chain->channel->scale * chain->plan->short_codes.count_size,
        .sums = chain->state->bank.sums + phase * bank->pitch,
        .pitch = bank->phases * bank->pitch,
    };

    list_segments(chain, place, segments);
    correct(chain, place, &corrections, &filter);
    sum_taps(&filter, divide_up(count - phase, bank->phases));
}

void filter_lines(const struct walk *walk)
{
    const struct filter_bank *bank = &walk->plan->bank;
    size_t count = min_u64(bank->lines, walk->part->lines - walk->lines_before - walk->lines_taken);
    size_t first = walk->lines_taken % bank->ring_chunks;

    fill_ring(walk, first, count);
    for (uint32_t member = 0; member < walk->channels; member++) {
        struct chain chain = chain_of(walk, member);

        for (size_t phase = 0; phase < min_u64(bank->phases, count); phase++)
            filter_phase(&chain, first, phase, count);
    }
}
