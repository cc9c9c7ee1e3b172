/* Writes results: the scale, and the encoding. */
#include "daemon/engine/cpu/loops.h"

/* 10 log10(1 + f) over f, to 1e-6 dB from sqrt(1/2) to sqrt(2), as a minimax polynomial. */
static const float db_series[] = {4.34295892F,  -2.17155775F,  1.44634389F, -1.08058285F,
                                  0.894849256F, -0.820902688F, 0.513662559F};

/* What a result is made from: `bins` for the complex scale, else `powers`. */
struct source {
    enum scale scale;
    const float *powers;
    struct planes bins;
    struct power_scale gain;
};

SHARED_INLINE floats decibels_of(floats power, struct power_scale gain)
{
    indices from_half = (indices)((words)power + gain.db_bits);
    indices exponent = from_half >> F32_MANTISSA_BITS;
    floats f = (floats)((from_half & ((1 << F32_MANTISSA_BITS) - 1)) + F32_SQRT_HALF_BITS) - 1;
    floats series = floats_of(db_series[COUNT_OF(db_series) - 1]);

    UNROLLED
    for (size_t i = COUNT_OF(db_series) - 1; i > 0; i--)
        series = floats_fma(series, f, floats_of(db_series[i - 1]));
    series = floats_fma(series, f, floats_of(gain.db_rest));
    return floats_max(floats_fma(__builtin_convertvector(exponent, floats),
                                 floats_of((float)STEP_DB_PER_BIT), series),
                      floats_of(STEP_DB_FLOOR));
}

/* The vector of results from float `at` on. */
SHARED_INLINE floats results_at(const struct source *source, size_t at)
{
    float gain = source->gain.gain;

    if (source->scale == SCALE_COMPLEX)
        return pairs_of(planes_load(source->bins, at / 2), 0) * gain;

    floats power = floats_load(source->powers + at);

    if (source->scale == SCALE_MAGNITUDE)
        return floats_sqrt(power) * gain;
    return source->scale == SCALE_POWER ? power * gain * gain : decibels_of(power, source->gain);
}

/* Floats `at` to `end` of a result, and nothing beside them. */
SHARED_INLINE void store_floats(const struct source *source, size_t at, size_t end, float *to)
{
    for (; at + LANES <= end; at += LANES)
        floats_store(to + at, results_at(source, at));
    if (at < end)
        floats_store_first(to + at, results_at(source, at), end - at);
}

/* Streams whole cache lines only, and stores the ends as usual. */
SHARED_INLINE void write_floats(const struct source *source, size_t count, bool streams, float *to)
{
    const size_t line = CACHE_LINE / sizeof(float);
    size_t first = streams ? -(uintptr_t)to % CACHE_LINE / sizeof(float) : 0;
    size_t end = streams ? first + (count - first) / line * line : 0;

    store_floats(source, 0, first, to);
    for (size_t at = first; at < end; at += LANES)
        floats_stream(to + at, results_at(source, at));
    store_floats(source, end, count, to);
}

static bool is_encoded(const struct backend_plan *plan)
{
    return plan->recipe->contract.output.format.type != SAMPLE_F32;
}

/* Where floats are to go: `to` itself, unless they have yet to be encoded. */
static float *values_for(const struct chain *chain, void *to)
{
    return is_encoded(chain->plan) ? chain->space->bins.re : to;
}

static void encode(const struct backend_plan *plan, const float *restrict values, void *restrict to)
{
    struct encode_step step = plan->recipe->encode;
    size_t count = plan->bin_count;

    if (plan->recipe->contract.output.format.type == SAMPLE_U8)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)step_encode(&step, values[i]);
    else
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = (uint16_t)step_encode(&step, values[i]);
}

SHARED_INLINE void write_powers_as(enum scale scale, const struct backend_plan *plan,
                                   const float *powers, float *to)
{
    write_floats(&(struct source){scale, powers, .gain = plan->power_scale}, plan->bin_count,
                 streams_results(plan), to);
}

SHARED_INLINE void write_bins_as(enum scale scale, const struct backend_plan *plan,
                                 struct planes bins, float *to)
{
    struct scale_step step = plan->recipe->scale;
    float gain = plan->recipe->normalize.gain;
    size_t count = plan->bin_count;

#pragma GCC ivdep
    for (size_t i = 0; i < count; i++)
        to[i] = step_scale(scale, &step, bins.re[i] * gain, bins.im[i] * gain);
}

SHARED_INLINE void write_sums_as(enum scale scale, const struct backend_plan *plan,
                                 const double *sums, float *to)
{
    const struct recipe *recipe = plan->recipe;
    struct scale_step step = recipe->scale;
    size_t count = plan->bin_count;
    double weight = average_weight(&recipe->average, recipe->contract.run_lines) *
                    recipe->normalize.gain * recipe->normalize.gain;

    for (size_t i = 0; i < count; i++)
        to[i] = step_finish(scale, &step, sums[i] * weight);
}

/* Writes by `function`, with the scale as a constant, and encodes. */
#define WRITE_SCALED(function, from)                                                               \
    do {                                                                                           \
        enum scale scale = chain->plan->recipe->scale.kind;                                        \
        float *values = values_for(chain, to);                                                     \
                                                                                                   \
        if (scale == SCALE_MAGNITUDE)                                                              \
            function(SCALE_MAGNITUDE, chain->plan, from, values);                                  \
        else if (scale == SCALE_POWER)                                                             \
            function(SCALE_POWER, chain->plan, from, values);                                      \
        else                                                                                       \
            function(SCALE_DB, chain->plan, from, values);                                         \
        if (is_encoded(chain->plan))                                                               \
            encode(chain->plan, values, to);                                                       \
    } while (0)

void write_bins(const struct chain *chain, struct planes bins, void *to)
{
    const struct backend_plan *plan = chain->plan;

    if (plan->recipe->scale.kind == SCALE_COMPLEX)
        write_floats(&(struct source){SCALE_COMPLEX, .bins = bins, .gain = plan->power_scale},
                     2 * (size_t)plan->bin_count, streams_results(plan), to);
    else
        WRITE_SCALED(write_bins_as, bins);
}

void write_powers(const struct chain *chain, const float *powers, void *to)
{
    WRITE_SCALED(write_powers_as, powers);
}

void write_sums(const struct chain *chain, const double *sums, void *to)
{
    WRITE_SCALED(write_sums_as, sums);
}
