/*
 * The frame stage's `average` for products of channels, and for kurtosis. A cell sums the powers of
 * two values, and their product. For kurtosis there is one value, and the product is of its powers.
 */
#pragma once

#include "cuda/kernels/cells.cuh"

#define STATISTIC ((statistic)FRAME.statistic)
#define IS_KURTOSIS (STATISTIC == STATISTIC_KURTOSIS)
#define LINES_TOGETHER 4U /* whose loads are in flight, and which share a change of units */

/*
 * What a line gives a cell. Between the levels of a tree the two are the roots of the sums so far,
 * and `share` is the sum of products over the product of those, so that all of them fit a float32.
 */
struct moment_term {
    float2 first; /* the reference's */
    float2 second;
    float2 share;
};

/* Of the values divided by their units. */
struct moments {
    float first;
    float second;
    float2 product;
    float first_unit;
    float second_unit;
};

/* Raises the unit to `largest`, and returns what earlier values shrink by. */
DEVICE_INLINE float raise_to(float &unit, float largest)
{
    const float before = unit;

    unit = step_split_power(largest, unit).unit;
    return before * step_inverse_of_unit(unit);
}

/* 0/0 is 0, and a NaN stays. */
DEVICE_INLINE float2 share_of_product(const moments &sums, float whole)
{
    return sums.product * (1 / (whole == 0 ? 1 : whole));
}

DEVICE_INLINE float4 term_of(const moments &sums, float gain)
{
    const float first = sqrtf(sums.first);
    const float second = sqrtf(sums.second);
    const float2 share =
        share_of_product(sums, IS_KURTOSIS ? sums.first * sums.first : first * second);

    return make_float4(first * gain * sums.first_unit, second * gain * sums.second_unit, share.x,
                       share.y);
}

DEVICE_INLINE moment_term load_term(const float *terms, size_t index)
{
    const float4 parts = __ldg((const float4 *)terms + index);

    return {make_float2(parts.x, 0), make_float2(parts.y, 0), make_float2(parts.z, parts.w)};
}

DEVICE_INLINE size_t summed_index(uint32_t line, uint32_t channel, uint32_t bin)
{
    return (size_t)(line * shape_summed_channels(&SHAPE) + channel) * FRAME.bins + bin;
}

DEVICE_INLINE void read_terms(const launch &tile, uint32_t line, const cells &mine,
                              moment_term *terms)
{
    const float2 one = make_float2(1, 0);
    const uint32_t row = scan_source(tile, line).before * FRAME.channels;
    const uint32_t own = STATISTIC == STATISTIC_STOKES ? 1 : mine.channel;
    float2 roots[CELLS_TOGETHER];
    auto read = [&](uint32_t channel, uint32_t bin) {
        return __ldg((const float2 *)tile.frame.spectra + (size_t)(row + channel) * FRAME.bins +
                     bin);
    };

    if (IS_KURTOSIS)
        read_spectra(tile, line, mine, roots);
    each_cell([&](uint32_t i) {
        if (IS_KURTOSIS)
            terms[i] = {roots[i], roots[i], one};
        else
            terms[i] = {read(tile.recipe.combine.reference, mine.bins[i]), read(own, mine.bins[i]),
                        one};
    });
}

/* ARE_SUMS: the terms come from an earlier level. */
template <bool ARE_SUMS>
DEVICE_INLINE void add_terms(moments &sums, const moment_term (*terms)[CELLS_TOGETHER],
                             uint32_t cell)
{
    float2 largest = make_float2(0, 0);

#pragma unroll
    for (uint32_t line = 0; line < LINES_TOGETHER; line++) {
        const moment_term &term = terms[line][cell];

        largest.x = fmaxf(largest.x, fmaxf(fabsf(term.first.x), fabsf(term.first.y)));
        largest.y = fmaxf(largest.y, fmaxf(fabsf(term.second.x), fabsf(term.second.y)));
    }

    const float first_shrink = raise_to(sums.first_unit, largest.x);
    const float second_shrink = raise_to(sums.second_unit, largest.y);
    const float both = first_shrink * second_shrink;
    moments more = {};

#pragma unroll
    for (uint32_t line = 0; line < LINES_TOGETHER; line++) {
        const moment_term &term = terms[line][cell];
        const float2 a = term.first * step_inverse_of_unit(sums.first_unit);
        const float2 b = term.second * step_inverse_of_unit(sums.second_unit);
        const float size = IS_KURTOSIS ? (a.x * a.x) * (a.x * a.x) : a.x * b.x;

        more.first += step_power(a.x, a.y);
        more.second += step_power(b.x, b.y);
        more.product =
            more.product + (ARE_SUMS || IS_KURTOSIS ? term.share * size : b * conjugate(a));
    }
    sums.first = fmaf(sums.first, first_shrink * first_shrink, more.first);
    sums.second = fmaf(sums.second, second_shrink * second_shrink, more.second);
    sums.product = multiply_add(sums.product, IS_KURTOSIS ? both * both : both, more.product);
}

/* G_00 + G_11, G_00 - G_11, 2 Re G_01 or 2 Im G_01. */
template <typename Real>
DEVICE_INLINE Real stokes_parameter(uint32_t number, Real first, Real second, Real re, Real im)
{
    if (number < 2)
        return number ? first - second : first + second;
    return 2 * (number == 2 ? re : im);
}

/* What statistic_of() gives for a whole run, as a root and with no float64. */
DEVICE_INLINE float2 root_of_moments(const frame_launch &frame, const moments &sums,
                                     uint32_t number)
{
    const float4 term = term_of(sums, 1);
    const float lines = frame.whole_lines;
    power_sum product = {sums.product, {}, sqrtf(sums.first_unit) * sqrtf(sums.second_unit)};

    if (IS_KURTOSIS) {
        const float excess = fmaf(lines, term.z, -1);

        return make_float2(excess < 0 ? 0 : sqrtf(excess * ((lines + 1) / (lines - 1))), 0);
    }
    if (STATISTIC == STATISTIC_COHERENCE) {
        const float size = step_magnitude(term.z, term.w);

        return make_float2(size > 1 ? 1 : size, 0);
    }
    if (STATISTIC == STATISTIC_H1) {
        const float2 ratio = share_of_product(sums, sums.first);
        const int32_t bits = step_exponent(sums.second_unit) - step_exponent(sums.first_unit);

        return make_float2(ldexpf(ratio.x, bits), ldexpf(ratio.y, bits));
    }
    if (STATISTIC == STATISTIC_STOKES) {
        const float unit = fmaxf(sums.first_unit, sums.second_unit);
        const float first = sums.first_unit * step_inverse_of_unit(unit);
        const float second = sums.second_unit * step_inverse_of_unit(unit);

        product.total = make_float2(stokes_parameter(number, sums.first * first * first,
                                                     sums.second * second * second, sums.product.x,
                                                     sums.product.y),
                                    0);
        product.unit = number < 2 ? unit : product.unit;
    }
    return root_of(product, MERGE_SUM, frame.gain);
}

template <bool ARE_SUMS>
DEVICE_INLINE void sum_branch(const launch &tile, const branch &work, const cells &mine,
                              moments *sums)
{
#pragma unroll 1
    for (uint32_t done = 0; done < work.lines; done += LINES_TOGETHER) {
        moment_term terms[LINES_TOGETHER][CELLS_TOGETHER] = {};

#pragma unroll
        for (uint32_t k = 0; k < LINES_TOGETHER; k++) {
            const uint32_t line = work.first + done + k;

            if (done + k < work.lines && ARE_SUMS)
                each_cell([&](uint32_t i) {
                    terms[k][i] =
                        load_term(tile.frame.from, summed_index(line, mine.channel, mine.bins[i]));
                });
            else if (done + k < work.lines)
                read_terms(tile, line, mine, terms[k]);
        }
        each_cell([&](uint32_t i) { add_terms<ARE_SUMS>(sums[i], terms, i); });
    }
}

/* Makes one line of each few lines of each run: of terms, or where that completes it, of roots. */
DEVICE_INLINE void run_sum_moments(const launch &tile)
{
    const frame_launch &frame = tile.frame;
    const uint32_t results = shape_joined_channels(&SHAPE) / shape_summed_channels(&SHAPE);
    cells mine;
    const branch work = take_branch(frame, mine);
    moments sums[CELLS_TOGETHER];

    if (work.made >= frame.lines)
        return;
    each_cell([&](uint32_t i) { sums[i] = {0, 0, {}, F32_LEAST_UNIT, F32_LEAST_UNIT}; });
    if (frame.from)
        sum_branch<true>(tile, work, mine, sums);
    else
        sum_branch<false>(tile, work, mine, sums);
    each_cell([&](uint32_t i) {
        if (mine.is_there[i] && frame.whole_lines == 0)
            ((float4 *)frame.to)[summed_index(work.made, mine.channel, mine.bins[i])] =
                term_of(sums[i], frame.gain);
#pragma unroll
        for (uint32_t number = 0; number < results; number++)
            if (mine.is_there[i] && frame.whole_lines > 0)
                store_root(frame.to, joined_index(work.made, mine, i) + number * FRAME.bins,
                           root_of_moments(frame, sums[i], number));
    });
}

/* Returns the root of the run's value so far. `sums` is the cell's first number. */
DEVICE_INLINE float2 merge_term(const launch &tile, double *sums, uint32_t channel,
                                moment_term term)
{
    const frame_launch &frame = tile.frame;
    const size_t step = (size_t)shape_joined_channels(&SHAPE) * FRAME.bins;
    const double first = step_power_wide(term.first.x, 0) * frame.stretch_weight;
    const double whole = (double)term.first.x * term.second.x * frame.stretch_weight;
    double more[CROSS_NUMBERS] = {term.share.x * whole, term.share.y * whole, first,
                                  step_power_wide(term.second.x, 0) * frame.stretch_weight};

    if (IS_KURTOSIS) {
        more[0] = first;
        more[1] = term.share.x * first * first;
    } else if (STATISTIC == STATISTIC_STOKES) {
        more[0] = stokes_parameter(channel, first, more[CROSS_OWN], more[CROSS_RE], more[CROSS_IM]);
    }
#pragma unroll
    for (uint32_t number = 0; number < min(statistic_numbers(STATISTIC), (uint32_t)CROSS_NUMBERS);
         number++)
        sums[number * step] = more[number] += frame.resumes ? sums[number * step] : 0;

    const statistic_value value =
        statistic_of(STATISTIC, more, 1, (double)tile.recipe.average.lines, frame.run_weight);

    if (STATISTIC == STATISTIC_H1)
        return make_float2((float)value.re, (float)value.im);
    return root_of_wide(value.re, value.im);
}

/* As merge_roots(). */
DEVICE_INLINE void merge_moments(const launch &tile, const cells &mine)
{
    each_cell([&](uint32_t i) {
        const size_t at = joined_index(0, mine, i);
        const uint32_t channel = STATISTIC == STATISTIC_STOKES ? 0 : mine.channel;

        if (mine.is_there[i])
            store_root(
                tile.frame.to, at,
                merge_term(tile, tile.sums + at, mine.channel,
                           load_term(tile.frame.from, summed_index(0, channel, mine.bins[i]))));
    });
}
