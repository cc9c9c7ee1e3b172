/* Writes results in their scale: magnitude, power, decibels or complex. */
#include "daemon/engine/cpu/loops.h"

/*
 * A power is 2^exponent * m, with m from sqrt(1/2) to sqrt(2). Of r = (m - 1) / (m + 1), this odd
 * minimax polynomial is 10 log10(m), to 2e-7 dB.
 */
static const float db_series[] = {8.68589306F, 2.89431548F, 1.80309129F};

SHARED_INLINE indices from_half(floats power, struct power_scale gain)
{
    return (indices)((words)power + gain.db_bits);
}

SHARED_INLINE floats mantissa_of(floats power, struct power_scale gain)
{
    return (floats)((from_half(power, gain) & ((1 << F32_MANTISSA_BITS) - 1)) + F32_SQRT_HALF_BITS);
}

SHARED_INLINE floats ratio_of(floats mantissa)
{
    return (mantissa - 1) / (mantissa + 1);
}

SHARED_INLINE floats series_of(floats ratio, struct power_scale gain)
{
    floats square = ratio * ratio;
    floats sum = floats_fma(square, floats_of(db_series[2]), floats_of(db_series[1]));

    return floats_fma(floats_fma(sum, square, floats_of(db_series[0])), ratio,
                      floats_of(gain.db_rest));
}

SHARED_INLINE floats with_exponent(floats series, floats power, struct power_scale gain)
{
    indices exponent = from_half(power, gain) >> F32_MANTISSA_BITS;

    return floats_max(floats_fma(__builtin_convertvector(exponent, floats),
                                 floats_of((float)STEP_DB_PER_BIT), series),
                      floats_of(STEP_DB_FLOOR));
}

SHARED_INLINE floats decibels_of(floats power, struct power_scale gain)
{
    return with_exponent(series_of(ratio_of(mantissa_of(power, gain)), gain), power, gain);
}

/* Channels that go abreast have too little time to ask for the output during their transform. */
SHARED_INLINE void store_result(float *to, floats values)
{
    __builtin_prefetch((const void *)((uintptr_t)to + LEAST_PREFETCH_LEAD));
    floats_store(to, values);
}

/* A turn starts the divisions of later ones. The last read the margin. Returns how many it wrote.
 */
SHARED_INLINE size_t write_decibels(const float *powers, size_t count, struct power_scale gain,
                                    float *to)
{
    floats series = series_of(ratio_of(mantissa_of(floats_load(powers), gain)), gain);
    floats ratio = ratio_of(mantissa_of(floats_load(powers + LANES), gain));
    floats next = ratio_of(mantissa_of(floats_load(powers + 2 * (size_t)LANES), gain));
    size_t at = 0;

    for (; at + LANES <= count; at += LANES) {
        store_result(to + at, with_exponent(series, floats_load(powers + at), gain));
        series = series_of(ratio, gain);
        ratio = next;
        next = ratio_of(mantissa_of(floats_load(powers + at + 3 * (size_t)LANES), gain));
    }
    return at;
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
    size_t at = scale == SCALE_DB ? write_decibels(powers, count, gain, to) : 0;

    for (; at + LANES <= count; at += LANES)
        store_result(to + at, scaled(scale, floats_load(powers + at), gain));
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
