/* Takes a moving mean from a line. Each is a difference of two running sums, whatever its width. */
#include "daemon/engine/cpu/loops.h"
#include "daemon/engine/cpu/short_codes.h"

/* As integers or as float64, by the `size` of an item. */
SHARED_INLINE floats added(size_t size, floats a, floats b)
{
    return size == sizeof(double) ? (floats)((doubles)a + (doubles)b)
                                  : (floats)((words)a + (words)b);
}

/* The next vector of running sums. `before` holds the sum of all earlier samples. */
SHARED_INLINE floats running_sums(size_t size, int components, floats items, floats *before)
{
    const int sample = components * (int)(size / sizeof(float)); /* in lanes */
    const indices lane = LANE_NUMBERS;

    /* Within each quad. Where zeros come in, their lanes are those of one instruction's shift. */
    UNROLLED
    for (int distance = sample; distance < QUAD; distance *= 2) {
        indices from = lane - distance + LANES - ((lane % QUAD < distance) & (LANES - QUAD));

        items = added(size, items, floats_pick((floats){0}, items, from));
    }
    /* Then every second stretch of `width` lanes takes the last sum of the one before it. */
    UNROLLED
    for (int width = QUAD; width < LANES; width *= 2) {
        indices last = ((lane & -width) - sample + lane % sample) & (LANES - 1);
        indices takes = (lane & width) != 0;

        items = added(size, items, (floats)((indices)floats_pick(items, items, last) & takes));
    }

    floats sums = added(size, *before, items);

    *before = added(size, *before, floats_pick(items, items, LANES - sample + lane % sample));
    return sums;
}

/* After the line, the sums stay the same. */
SHARED_INLINE void continue_sums(size_t size, const struct backend_plan *plan, size_t reach,
                                 char *sums, size_t count)
{
    char *end = sums + count * size;
    char totals[2 * sizeof(double)];

    memcpy(totals, end - plan->components * size, size);
    memcpy(totals + size, end - size, size);
    for (size_t i = 0; i < reach; i += 2)
        memcpy(end + i * size, totals, 2 * size);
}

static size_t reach_of(const struct backend_plan *plan)
{
    return (size_t)plan->recipe->background.width * plan->components;
}

/* In integers, which are exact even where the running sums wrap around. */
SHARED_INLINE void filter_codes(size_t bytes, int components, const struct chain *chain,
                                const char *codes, size_t first, size_t count)
{
    const struct backend_plan *plan = chain->plan;
    size_t reach = reach_of(plan);
    uint32_t *sums = chain->space->running_sums;
    const uint32_t *high = sums + reach;
    const uint32_t *low = sums - reach - components;
    const uint32_t *neighbours = plan->neighbour_counts + first;
    const float *weights = plan->neighbour_weights + first;
    const float *dither = plan->dither;
    float scale = chain->channel->scale;
    float *x = chain->space->samples;
    floats before = {0};
    struct counter counter = counter_of(bytes, plan, codes);

    counter.end = count;
    for (size_t at = 0; at < counter.end; at += LANES)
        floats_store(sums + at, running_sums(sizeof(*sums), components,
                                             (floats)counts_at(&counter, at), &before));
    continue_sums(sizeof(*sums), plan, reach, (char *)sums, count);
    for (size_t at = 0; at < counter.end; at += LANES) {
        words sum = (words)floats_load(high + at) - (words)floats_load(low + at);
        words excess = counts_at(&counter, at) * (words)floats_load(neighbours + at) - sum;
        floats value = __builtin_convertvector((indices)excess, floats);
        floats weight = floats_load(weights + at);

        floats_store(x + at, dither
                                 ? floats_dithered(value, weight * scale, (floats){0}, dither + at)
                                 : value * weight * scale);
    }
}

SHARED_INLINE void filter_samples(int components, const struct chain *chain, size_t first,
                                  size_t count)
{
    const struct backend_plan *plan = chain->plan;
    size_t reach = reach_of(plan);
    double *sums = chain->space->running_sums;
    const double *high = sums + reach;
    const double *low = sums - reach - components;
    const float *weights = plan->neighbour_weights + first;
    float *restrict x = chain->space->samples;
    floats before = {0};

    for (size_t i = 0; i < count; i += WIDE_LANES)
        floats_store(sums + i,
                     running_sums(sizeof(*sums), components, (floats)doubles_of(x + i), &before));
    continue_sums(sizeof(*sums), plan, reach, (char *)sums, count);
    for (size_t i = 0; i < count; i++)
        x[i] -= (float)(high[i] - low[i]) * weights[i];
}

void highpass_codes(const struct chain *chain, const void *codes, size_t first, size_t count)
{
    const struct backend_plan *plan = chain->plan;
    bool is_real = plan->components == 1;
    struct origin pivot;

    if (plan->filters_codes && plan->short_codes.bytes == 1)
        return is_real ? filter_codes(1, 1, chain, codes, first, count)
                       : filter_codes(1, 2, chain, codes, first, count);
    if (plan->filters_codes)
        return is_real ? filter_codes(2, 1, chain, codes, first, count)
                       : filter_codes(2, 2, chain, codes, first, count);
    find_pivot(chain, codes, count, &pivot);
    decode_codes(chain, codes, &(struct level){&pivot, NULL},
                 (struct samples){chain->space->samples, count});
    return is_real ? filter_samples(1, chain, first, count)
                   : filter_samples(2, chain, first, count);
}
