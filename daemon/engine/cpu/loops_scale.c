/* Writes results in their scale: magnitude, power, decibels or complex. */
#include "daemon/engine/cpu/loops.h"

/* 10 log10(1 + f) over f, to 1e-6 dB from sqrt(1/2) to sqrt(2), as a minimax polynomial. */
static const float db_series[] = {4.34295892F,  -2.17155775F,  1.44634389F, -1.08058285F,
                                  0.894849256F, -0.820902688F, 0.513662559F};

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

SHARED_INLINE floats scaled(enum scale scale, floats power, struct power_scale gain)
{
    if (scale == SCALE_MAGNITUDE)
        return floats_sqrt(power) * gain.gain;
    return scale == SCALE_POWER ? power * gain.gain * gain.gain : decibels_of(power, gain);
}

SHARED_INLINE void write_powers_as(enum scale scale, const struct backend_plan *plan,
                                   const float *powers, float *to)
{
    struct power_scale gain = plan->power_scale;
    size_t count = plan->bin_count;
    size_t at = 0;

    for (; at + LANES <= count; at += LANES)
        floats_store(to + at, scaled(scale, floats_load(powers + at), gain));
    if (at < count)
        floats_store_some(to + at, scaled(scale, floats_load(powers + at), gain), count - at);
}

SHARED_INLINE void write_bins_as(enum scale scale, const struct backend_plan *plan,
                                 struct planes bins, float *to)
{
    struct scale_step step = plan->recipe->scale;
    float gain = plan->bin_gain;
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

static void write_complex(const struct backend_plan *plan, struct planes bins, float *to)
{
    floats gain = floats_of(plan->bin_gain);
    size_t count = plan->bin_count;
    size_t at = 0;

    for (; at + LANES <= count; at += LANES)
        pairs_store(to + 2 * at, times_real(planes_load(bins, at), gain));
    for (; at < count; at += LANES / 2)
        floats_store_some(to + 2 * at, pairs_of(planes_load(bins, at), 0) * gain, 2 * (count - at));
}

/* Writes by `function`, with the scale as a constant, and encodes. */
#define WRITE_SCALED(function, from)                                                               \
    do {                                                                                           \
        enum scale scale = chain->plan->recipe->scale.kind;                                        \
        float *values = is_encoded(chain->plan) ? chain->space->bins.re : to;                      \
                                                                                                   \
        if (scale == SCALE_MAGNITUDE)                                                              \
            function(SCALE_MAGNITUDE, chain->plan, from, values);                                  \
        else if (scale == SCALE_POWER)                                                             \
            function(SCALE_POWER, chain->plan, from, values);                                      \
        else                                                                                       \
            function(SCALE_DB, chain->plan, from, values);                                         \
        if (values != to)                                                                          \
            encode_values(chain->plan, values, to);                                                \
    } while (0)

void write_bins(const struct chain *chain, struct planes bins, void *to)
{
    if (chain->plan->recipe->weighting.gains)
        weight_bins(chain->plan, bins);
    if (chain->plan->recipe->scale.kind == SCALE_COMPLEX)
        write_complex(chain->plan, bins, to);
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
