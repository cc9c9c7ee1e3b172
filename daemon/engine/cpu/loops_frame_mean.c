/* Finds the mean of each sample over a frame's lines. */
#include "daemon/engine/cpu/loops.h"
#include "daemon/engine/cpu/short_codes.h"

/* Whether 32 bits hold the sums of the codes themselves. Else decoded samples add up in float64. */
static bool sums_codes(const struct backend_plan *plan)
{
    return plan->short_codes.bytes && plan->recipe->contract.kept.lines <= UINT32_MAX / UINT16_MAX;
}

SHARED_INLINE void add_codes(size_t bytes, const struct chain *chain, const char *codes)
{
    uint32_t *sums = chain->state->sample_sums;
    struct counter counter = counter_of(bytes, chain->plan, codes);

    for (size_t at = 0; at < counter.end; at += LANES)
        floats_store(sums + at, (floats)((words)floats_load(sums + at) + counts_at(&counter, at)));
}

static void add_samples(const struct chain *chain, const void *codes)
{
    const float *restrict samples = chain->space->samples;
    double *restrict sums = chain->state->sample_sums;
    size_t count = chain->plan->line_floats;

    decode_codes(chain, codes, &(struct level){&chain->state->origin, NULL},
                 samples_of_line(chain));
    for (size_t i = 0; i < count; i++)
        sums[i] += samples[i];
}

void add_to_frame_mean(const struct chain *chain, const void *codes, bool is_first)
{
    const struct backend_plan *plan = chain->plan;

    if (is_first) {
        find_pivot(chain, codes, plan->line_floats, &chain->state->origin);
        memset(chain->state->sample_sums, 0, plan->line_floats * sizeof(double));
    }
    if (!sums_codes(plan))
        add_samples(chain, codes);
    else if (plan->short_codes.bytes == 1)
        add_codes(1, chain, codes);
    else
        add_codes(2, chain, codes);
}

static void set_mean(const struct chain *chain, size_t index, double mean)
{
    chain->state->frame_mean[index] =
        chain->plan->dithers ? narrowed_with(mean, dither_at(~(uint32_t)index)) : (float)mean;
}

static void mean_of_counts(const struct chain *chain, uint32_t lines)
{
    const struct short_codes *codes = &chain->plan->short_codes;
    const struct origin *origin = &chain->state->origin;
    const uint32_t *sums = chain->state->sample_sums;
    double per_line = (double)codes->count_size / lines;

    for (size_t i = 0; i < chain->plan->line_floats; i++) {
        double code = sums[i] * per_line + codes->least;

        set_mean(chain, i,
                 (code - origin->code[i % 2] - origin->fraction[i % 2]) * chain->channel->scale);
    }
}

void finish_frame_mean(const struct chain *chain, uint32_t lines)
{
    const double *sums = chain->state->sample_sums;

    if (sums_codes(chain->plan))
        return mean_of_counts(chain, lines);
    for (size_t i = 0; i < chain->plan->line_floats; i++)
        set_mean(chain, i, sums[i] / lines);
}
