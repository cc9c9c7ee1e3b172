/*
 * From a line's values to its result: bands, scale and encoding. These loops are inline, so that
 * the daemon and each build of the CPU engine have them in their own instruction set.
 */
#pragma once

#include "common/recipe/recipe.h"

#define RESULT_BLOCK 512 /* values that are on the stack at once */
#define BAND_LANES 16    /* totals that a wide band keeps side by side */

/* For a short loop, which would otherwise be unrolled before it could be vectorised. */
#define VECTORISED _Pragma("GCC unroll 1")

/* A line of all channels, in one of four forms. */
struct line_values {
    const float *roots;      /* of the power */
    const float *bins;       /* complex, for a scale that gives their phase */
    const double *sums;      /* times `weight`, the power, or the real part of a mean product */
    const double *imaginary; /* of that product */
    double weight;
    /* Unless this is STATISTIC_POWER, `sums` is an accumulator whose values are ratios. */
    enum statistic ratio;
    uint64_t cells;
    double lines;
    bool is_banded; /* `sums` are those of the bands already */
};

/* Of the accumulator of a run of `lines` lines. */
static inline struct line_values values_of_run(const struct recipe *recipe, const double *sums,
                                               uint64_t lines)
{
    enum statistic statistic = recipe->average.statistic;
    uint64_t cells = recipe->contract.sums.cells;

    if (statistic == STATISTIC_KURTOSIS || statistic == STATISTIC_H1 ||
        statistic == STATISTIC_COHERENCE)
        return (struct line_values){
            .sums = sums, .weight = 1, .ratio = statistic, .cells = cells, .lines = (double)lines};
    return (struct line_values){.sums = sums,
                                .imaginary = statistic_is_complex(statistic) ? sums + cells : NULL,
                                .weight = average_weight(&recipe->average, lines)};
}

/* Before its weight. The caller makes the form a constant, which leaves no branch. */
SHARED_INLINE double power_term(const struct line_values *from, uint64_t at)
{
    if (from->roots)
        return (double)from->roots[at] * (double)from->roots[at];

    struct statistic_value value =
        statistic_of(from->ratio, from->sums + at, from->cells, from->lines, 1);

    return from->ratio == STATISTIC_H1 ? value.re * value.re + value.im * value.im : value.re;
}

SHARED_INLINE struct line_values with_ratio(enum statistic ratio, const struct line_values *from)
{
    return (struct line_values){
        .sums = from->sums, .ratio = ratio, .cells = from->cells, .lines = from->lines};
}

SHARED_INLINE double band_stretch(enum merge rule, const struct line_values *from, uint64_t at,
                                  uint64_t end, double total)
{
    if (at + BAND_LANES <= end) {
        double totals[BAND_LANES] = {0};

        for (; at + BAND_LANES <= end; at += BAND_LANES)
            VECTORISED
        for (uint64_t i = 0; i < BAND_LANES; i++)
            totals[i] = merged(rule, totals[i], power_term(from, at + i));
        for (uint64_t i = 0; i < BAND_LANES; i++)
            total = merged(rule, total, totals[i]);
    }
    for (; at < end; at++)
        total = merged(rule, total, power_term(from, at));
    return total;
}

/* Of the channel whose `bins` start at `start`. */
SHARED_INLINE double band_total(enum merge rule, const struct bin_band *band, uint32_t bins,
                                const struct line_values *from, uint64_t start)
{
    uint32_t last = band->count - 1;
    double total =
        power_term(from, start + band->first) * (rule == MERGE_SUM ? band_share(band, 0) : 1);

    for (uint32_t i = 1; i < last;) {
        uint32_t bin = band_bin(band, bins, i);
        uint32_t count = (uint32_t)min_u64(last - i, bins - bin);

        total = band_stretch(rule, from, start + bin, start + bin + count, total);
        i += count;
    }
    if (last > 0)
        total = merged(rule, total,
                       power_term(from, start + band_bin(band, bins, last)) *
                           (rule == MERGE_SUM ? band_share(band, last) : 1));
    return total * band->gain;
}

SHARED_INLINE void join_bands_of(const struct recipe *recipe, struct line_values from,
                                 uint64_t first, uint64_t count, double *to)
{
    const struct bin_band *bands = recipe_at(recipe, recipe->bands.table);
    uint32_t bins = recipe->frame_stage.bins;
    uint64_t start = first / recipe->bands.count * bins;
    uint64_t number = first % recipe->bands.count;
    bool is_max = recipe->bands.mode == BAND_MAX;

    for (uint64_t i = 0; i < count; i++) {
        to[i] = is_max ? band_total(MERGE_MAX, &bands[number], bins, &from, start)
                       : band_total(MERGE_SUM, &bands[number], bins, &from, start);
        if (++number == recipe->bands.count) {
            number = 0;
            start += bins;
        }
    }
}

/* Of the real parts. `first` counts the bands of all channels. */
static inline void join_bands(const struct recipe *recipe, const struct line_values *from,
                              uint64_t first, uint64_t count, double *to)
{
    if (from->roots)
        join_bands_of(recipe, (struct line_values){.roots = from->roots}, first, count, to);
    else if (from->ratio == STATISTIC_KURTOSIS)
        join_bands_of(recipe, with_ratio(STATISTIC_KURTOSIS, from), first, count, to);
    else if (from->ratio == STATISTIC_COHERENCE)
        join_bands_of(recipe, with_ratio(STATISTIC_COHERENCE, from), first, count, to);
    else
        join_bands_of(recipe, with_ratio(STATISTIC_POWER, from), first, count, to);
}

SHARED_INLINE void take_ratios_of(struct line_values from, uint64_t first, uint64_t count,
                                  double *restrict to)
{
    for (uint64_t i = 0; i < count; i++)
        to[i] = power_term(&from, first + i);
}

/* As powers. With `im`, H1 as it is. */
static inline void take_ratios(const struct line_values *from, uint64_t first, uint64_t count,
                               double *restrict re, double *restrict im)
{
    if (from->ratio == STATISTIC_KURTOSIS)
        return take_ratios_of(with_ratio(STATISTIC_KURTOSIS, from), first, count, re);
    if (from->ratio == STATISTIC_COHERENCE)
        return take_ratios_of(with_ratio(STATISTIC_COHERENCE, from), first, count, re);
    if (!im)
        return take_ratios_of(with_ratio(STATISTIC_H1, from), first, count, re);
    for (uint64_t i = 0; i < count; i++) {
        struct statistic_value value =
            statistic_of(STATISTIC_H1, from->sums + first + i, from->cells, from->lines, 1);

        re[i] = value.re;
        im[i] = value.im;
    }
}

/* The phase of a mean product, or a scale of its size as a power. */
SHARED_INLINE float scale_pair(enum scale kind, const struct scale_step *step, double re, double im)
{
    struct step_split split = step_split_wide(fabs(re) + fabs(im));
    double inverse = step_inverse_of_unit(split.unit);
    float x = (float)(re * inverse * inverse);
    float y = (float)(im * inverse * inverse);

    if (kind == SCALE_PHASE)
        return step_phase(x, y);
    split.power = sqrtf(step_power(x, y));
    return step_scale_split(kind, step, split);
}

/* The analyser cannot know that compiling a recipe fits the scale to the form of the values. */
/* NOLINTBEGIN(clang-analyzer-core.*) */

/* Inlined with each constant `kind`, so that the loops have no branch and vectorise. */
SHARED_INLINE void scale_values_as(enum scale kind, struct scale_step step, struct line_values from,
                                   uint64_t first, uint64_t count, float *restrict to)
{
    if (from.imaginary)
        for (uint64_t i = 0; i < count; i++)
            to[i] = scale_pair(kind, &step, from.sums[first + i] * from.weight,
                               from.imaginary[first + i] * from.weight);
    else if (kind == SCALE_PHASE)
        for (uint64_t i = 0; i < count; i++)
            to[i] = step_phase(from.bins[2 * (first + i)], from.bins[2 * (first + i) + 1]);
    else if (from.sums && kind == SCALE_POWER)
        for (uint64_t i = 0; i < count; i++)
            to[i] = (float)(from.sums[first + i] * from.weight);
    else if (from.sums) /* a Stokes parameter has a sign */
        for (uint64_t i = 0; i < count; i++)
            to[i] = step_finish(kind, &step, fabs(from.sums[first + i] * from.weight));
    else if (kind == SCALE_MAGNITUDE)
        memcpy(to, from.roots + first, count * sizeof *to);
    else
        for (uint64_t i = 0; i < count; i++)
            to[i] = step_scale(kind, &step, from.roots[first + i], 0);
}

static inline void copy_complex(const struct line_values *from, uint64_t first, uint64_t count,
                                float *restrict to)
{
    if (from->bins) {
        memcpy(to, from->bins + 2 * first, 2 * count * sizeof *to);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        to[2 * i] = (float)(from->sums[first + i] * from->weight);
        to[2 * i + 1] = (float)(from->imaginary[first + i] * from->weight);
    }
}

/* NOLINTEND(clang-analyzer-core.*) */

/* So many of the values, which are no ratios, as magnitudes, powers or decibels. */
static inline void scale_levels(enum scale kind, const struct scale_step *step,
                                const struct line_values *from, uint64_t first, uint64_t count,
                                float *to)
{
    if (kind == SCALE_MAGNITUDE)
        scale_values_as(SCALE_MAGNITUDE, *step, *from, first, count, to);
    else if (kind == SCALE_POWER)
        scale_values_as(SCALE_POWER, *step, *from, first, count, to);
    else
        scale_values_as(SCALE_DB, *step, *from, first, count, to);
}

/* The same in any scale. */
static inline void scale_values(enum scale kind, const struct scale_step *step,
                                const struct line_values *from, uint64_t first, uint64_t count,
                                float *to)
{
    if (kind == SCALE_COMPLEX)
        copy_complex(from, first, count, to);
    else if (kind == SCALE_PHASE)
        scale_values_as(SCALE_PHASE, *step, *from, first, count, to);
    else
        scale_levels(kind, step, from, first, count, to);
}

/* The same for any form, and after `bands`: `first` and `count` are in values of the result. */
static inline void scale_result(const struct recipe *recipe, enum scale kind,
                                const struct line_values *from, uint64_t first, uint64_t count,
                                float *to)
{
    double re[RESULT_BLOCK];
    double im[RESULT_BLOCK];
    bool is_complex = from->imaginary || kind == SCALE_COMPLEX || kind == SCALE_PHASE;
    struct line_values block = {
        .sums = re, .imaginary = is_complex ? im : NULL, .weight = from->roots ? 1 : from->weight};

    if (from->is_banded || (!recipe->bands.count && from->ratio == STATISTIC_POWER))
        return scale_values(kind, &recipe->scale, from, first, count, to);
    for (uint64_t done = 0; done < count; done += RESULT_BLOCK) {
        uint64_t some = min_u64(count - done, RESULT_BLOCK);

        if (recipe->bands.count)
            join_bands(recipe, from, first + done, some, re);
        else
            take_ratios(from, first + done, some, re, is_complex ? im : NULL);
        if (from->imaginary)
            join_bands(recipe, &(struct line_values){.sums = from->imaginary}, first + done, some,
                       im);
        scale_values(kind, &recipe->scale, &block, 0, some,
                     to + done * (kind == SCALE_COMPLEX ? 2 : 1));
    }
}

/* Stores so many values of the result in their places in `line`. */
static inline void write_result(const struct recipe *recipe, const struct line_values *from,
                                uint64_t first, uint64_t count, void *line)
{
    struct encode_step encode = recipe->encode;
    enum sample_type type = recipe->contract.output.format.type;
    enum scale kind = recipe->scale.kind;
    float values[RESULT_BLOCK];

    if (type == SAMPLE_F32)
        return scale_result(recipe, kind, from, first, count,
                            (float *)line + first * (kind == SCALE_COMPLEX ? 2 : 1));
    for (uint64_t end = first + count; first < end; first += RESULT_BLOCK) {
        uint64_t some = min_u64(end - first, RESULT_BLOCK);

        scale_result(recipe, kind, from, first, some, values);
        for (uint64_t i = 0; i < some; i++)
            encode_store(type, &encode, line, first + i, values[i]);
    }
}
