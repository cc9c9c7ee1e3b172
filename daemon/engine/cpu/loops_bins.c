/* The steps after the transform, from keeping bins to encoding. */
#include "daemon/engine/cpu/loops.h"

static void split_span(const float *transformed, struct bin_span span, struct planes bins)
{
    for (size_t i = 0; i < span.count; i += LANES) {
        const float *from = transformed + 2 * (span.from + i);
        floats re = floats_pick(from, indices_from(0, 2));
        floats im = floats_pick(from, indices_from(1, 2));

        floats_store(bins.re + span.bin + i, re);
        floats_store(bins.im + span.bin + i, im);
    }
}

/*
 * Z is the transform of the even samples plus i times the odd ones. With a = Z[k] and
 * b = conj(Z[points - k]), the signal's own is X[k] = (a + b) / 2 - i (a - b) twiddle[k].
 */
static void untangle_span(const struct backend_plan *plan, const float *transformed,
                          struct bin_span span, struct planes bins)
{
    const float *rising = transformed + 2 * (size_t)span.from;
    const float *falling = transformed + 2 * ((ptrdiff_t)plan->points - span.from - (LANES - 1));
    struct planes twiddles = plan->twiddles;

    for (size_t i = 0; i < span.count; i += LANES) {
        floats a_re = floats_pick(rising + 2 * i, indices_from(0, 2));
        floats a_im = floats_pick(rising + 2 * i, indices_from(1, 2));
        floats b_re = floats_pick(falling - 2 * i, indices_from(2 * LANES - 2, -2));
        floats minus_b_im = floats_pick(falling - 2 * i, indices_from(2 * LANES - 1, -2));
        floats odd_re = a_im + minus_b_im;
        floats odd_im = b_re - a_re;
        floats w_re = floats_load(twiddles.re + span.bin + i);
        floats w_im = floats_load(twiddles.im + span.bin + i);

        floats_store(bins.re + span.bin + i,
                     (a_re + b_re) * 0.5F + (odd_re * w_re - odd_im * w_im));
        floats_store(bins.im + span.bin + i,
                     (a_im - minus_b_im) * 0.5F + (odd_re * w_im + odd_im * w_re));
    }
}

/* A span's last vector runs over into the next span, which is written later, or the margin. */
void keep_bins(const struct backend_plan *plan, const struct workspace *space)
{
    float *transformed = space->transformed;

    if (plan->halved)
        memcpy(transformed + 2 * (size_t)plan->points, transformed, sizeof(fftwf_complex));
    for (uint32_t i = 0; i < plan->span_count; i++) {
        if (plan->halved)
            untangle_span(plan, transformed, plan->spans[i], space->bins);
        else
            split_span(transformed, plan->spans[i], space->bins);
    }
}

void add_moments(const struct backend_plan *plan, const struct workspace *space)
{
    accumulate(MERGE_SUM, PATTERN_SUMS, pattern_term, space->bins, 1, plan->bin_count,
               space->pattern_sums);
}

void choose_pattern(const struct backend_plan *plan, const struct workspace *space, uint32_t lines,
                    bool first)
{
    size_t cells = plan->bin_count;
    double *sums = space->pattern_sums;

    for (size_t i = 0; i < cells; i++)
        step_choose_run((double[]){sums[i], sums[cells + i], sums[2 * cells + i]}, lines, first,
                        &sums[PATTERN_SUMS * cells + i], &space->pattern.re[i],
                        &space->pattern.im[i]);
    memset(sums, 0, PATTERN_SUMS * cells * sizeof *sums);
}

void correct_bins(const struct backend_plan *plan, const struct workspace *space)
{
    const struct recipe *recipe = plan->recipe;
    struct planes bins = space->bins;
    size_t count = plan->bin_count;

    if (recipe->fixed_pattern.kind != FIXED_PATTERN_NONE) {
        struct planes pattern =
            recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE ? plan->pattern : space->pattern;

        for (size_t i = 0; i < count; i += LANES) {
            floats_store(bins.re + i, floats_load(bins.re + i) - floats_load(pattern.re + i));
            floats_store(bins.im + i, floats_load(bins.im + i) - floats_load(pattern.im + i));
        }
    }
    for (uint32_t i = 0; i < plan->edge_count; i++) {
        bins.re[plan->edges[i]] *= recipe->normalize.edge_gain / recipe->normalize.gain;
        bins.im[plan->edges[i]] *= recipe->normalize.edge_gain / recipe->normalize.gain;
    }
}

SHARED_INLINE void scale_as(enum scale scale, const struct backend_plan *plan, struct planes bins,
                            size_t count, float *to)
{
    struct scale_step step = plan->recipe->scale;
    float gain = plan->recipe->normalize.gain;

#pragma GCC ivdep
    for (size_t i = 0; i < count; i++) {
        float re = bins.re[i] * gain;
        float im = bins.im[i] * gain;

        if (scale == SCALE_COMPLEX) {
            to[2 * i] = re;
            to[2 * i + 1] = im;
        } else {
            to[i] = step_scale(scale, &step, re, im);
        }
    }
}

/* A cache line at a time, so that the stores drain while the next is computed. */
SHARED_INLINE void stream_as(enum scale scale, const struct backend_plan *plan, struct planes bins,
                             float *to)
{
    enum {
        LINE = CACHE_LINE / sizeof(float)
    };
    size_t count = plan->bin_count;
    size_t at = (CACHE_LINE - (uintptr_t)to % CACHE_LINE) % CACHE_LINE / sizeof(float);

    scale_as(scale, plan, bins, at, to);
    for (; at + LINE <= count; at += LINE) {
        float line[LINE];

        scale_as(scale, plan, (struct planes){bins.re + at, bins.im + at}, LINE, line);
        for (size_t i = 0; i < LINE; i += LANES)
            floats_stream(to + at + i, floats_load(line + i));
    }
    scale_as(scale, plan, (struct planes){bins.re + at, bins.im + at}, count - at, to + at);
}

SHARED_INLINE void write_as(enum scale scale, const struct backend_plan *plan, struct planes bins,
                            float *to)
{
    if (scale != SCALE_COMPLEX && streams_results(plan))
        stream_as(scale, plan, bins, to);
    else
        scale_as(scale, plan, bins, plan->bin_count, to);
}

/* Where floats are to go: `to` itself, unless they have yet to be encoded. */
static float *values_for(const struct backend_plan *plan, const struct workspace *space, void *to)
{
    return plan->recipe->contract.output.format.type == SAMPLE_F32 ? to : space->bins.re;
}

static void encode(const struct backend_plan *plan, const float *values, void *to)
{
    struct encode_step step = plan->recipe->encode;
    enum sample_type type = plan->recipe->contract.output.format.type;
    size_t count = plan->bin_count;

    if (type == SAMPLE_U8)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = (uint8_t)step_encode(&step, values[i]);
    else if (type == SAMPLE_U16)
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = (uint16_t)step_encode(&step, values[i]);
}

void write_bins(const struct backend_plan *plan, const struct workspace *space, void *to)
{
    float *values = values_for(plan, space, to);

    switch (plan->recipe->scale.kind) {
    case SCALE_MAGNITUDE:
        write_as(SCALE_MAGNITUDE, plan, space->bins, values);
        break;
    case SCALE_POWER:
        write_as(SCALE_POWER, plan, space->bins, values);
        break;
    case SCALE_DB:
        write_as(SCALE_DB, plan, space->bins, values);
        break;
    case SCALE_COMPLEX:
        write_as(SCALE_COMPLEX, plan, space->bins, values);
        break;
    }
    encode(plan, values, to);
}

void add_powers(const struct backend_plan *plan, const struct workspace *space, double *sums)
{
    float gain = plan->recipe->normalize.gain;

    if (plan->recipe->contract.sums.rule == MERGE_SUM)
        accumulate(MERGE_SUM, 1, average_term, space->bins, gain, plan->bin_count, sums);
    else
        accumulate(MERGE_MAX, 1, average_term, space->bins, gain, plan->bin_count, sums);
}

SHARED_INLINE void finish_as(enum scale scale, const struct backend_plan *plan, const double *sums,
                             float *to)
{
    struct scale_step step = plan->recipe->scale;
    size_t count = plan->bin_count;
    double weight = average_weight(&plan->recipe->average, plan->recipe->contract.run_lines);

    for (size_t i = 0; i < count; i++)
        to[i] = step_finish(scale, &step, sums[i] * weight);
}

void write_run(const struct backend_plan *plan, const struct workspace *space, void *to)
{
    float *values = values_for(plan, space, to);

    if (plan->recipe->scale.kind == SCALE_MAGNITUDE)
        finish_as(SCALE_MAGNITUDE, plan, space->run_sums, values);
    else if (plan->recipe->scale.kind == SCALE_POWER)
        finish_as(SCALE_POWER, plan, space->run_sums, values);
    else
        finish_as(SCALE_DB, plan, space->run_sums, values);
    encode(plan, values, to);
}
