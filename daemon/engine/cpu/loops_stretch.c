/*
 * Sums the products of channels over a stretch of lines in float32, from each channel's spectrum
 * while that is in cache. A real signal's bins stay in the order in which they are untangled.
 */
#include "daemon/engine/cpu/frame_loops.h"

#define MOST_ORDINARY_SUM (MOST_ORDINARY_POWER * PRODUCT_STRETCH_LINES)

/* A channel's sums have so many vectors for each vector of its bins. */
enum {
    SUM_OWN,
    SUM_RE,
    SUM_IM,
};

#define SUMS_FLOATS (STRETCH_SUMS * (size_t)LANES)

/* The next vector of one channel. */
struct adder {
    bool is_reference;
    float *reference;
    float *sums;
};

SHARED_INLINE void add_vector(struct adder *adder, struct complexes x)
{
    float *own = adder->sums + SUM_OWN * (size_t)LANES;
    float *re = adder->sums + SUM_RE * (size_t)LANES;
    float *im = adder->sums + SUM_IM * (size_t)LANES;

    floats_store(own, floats_fma(x.re, x.re, floats_fma(x.im, x.im, floats_load(own))));
    if (adder->is_reference) {
        row_store(adder->reference, x);
    } else {
        struct complexes r = {floats_load_once(adder->reference),
                              floats_load_once(adder->reference + LANES)};

        floats_store(re, floats_fma(r.re, x.re, floats_fma(r.im, x.im, floats_load(re))));
        floats_store(im, floats_fma(r.re, x.im, floats_fma(-r.im, x.re, floats_load(im))));
    }
    adder->reference += ROW_FLOATS;
    adder->sums += SUMS_FLOATS;
}

/* First bins 0 and `points`; then in turn those from k up, and the conjugates of their mirrors. */
SHARED_INLINE void add_folded(struct adder adder, const struct backend_plan *plan,
                              struct planes spectrum)
{
    size_t points = plan->fft.points;
    struct planes twiddles = plan->fold_twiddles;
    struct halves halves = halves_at(spectrum, points, 1);
    struct complexes even = halves.even;
    struct complexes odd = times(halves.odd, planes_load(twiddles, 0));

    add_vector(&adder, (struct complexes){folded_ends(plan, spectrum), (floats){0}});
    for (size_t k = 1; k <= points / 2; k += LANES) {
        halves = halves_at(spectrum, points, k + LANES);
        add_vector(&adder, plus(even, odd));
        add_vector(&adder, minus(even, odd));
        even = halves.even;
        odd = times(halves.odd, (struct complexes){floats_load_once(twiddles.re + k - 1 + LANES),
                                                   floats_load_once(twiddles.im + k - 1 + LANES)});
    }
}

SHARED_INLINE void add_channel(struct adder adder, const struct chain *chain)
{
    const struct backend_plan *plan = chain->plan;

    if (plan->folds)
        return add_folded(adder, plan, chain->space->spectrum);

    struct planes bins = correct_bins(chain, keep_bins(plan, chain->space));

    for (size_t i = 0, count = plan->bin_count; i < count; i += LANES)
        add_vector(&adder, planes_load(bins, i));
}

static float *sums_of(const struct backend_plan *plan, const struct workspace *space,
                      uint32_t channel)
{
    return space->frames.stretch + channel * plan->frames.stretch_bins * STRETCH_SUMS;
}

static bool has_signal(const struct chain *chain)
{
    struct planes spectrum = chain->space->spectrum;
    size_t points = chain->plan->fft.points;
    uint32_t bits = 0;

    if (spectrum.re[0] != 0 || pattern_of(chain).re)
        return true;
    for (size_t i = 0; i < points; i++)
        bits |= step_bits_of_float(spectrum.re[i]) | step_bits_of_float(spectrum.im[i]);
    return step_float_of_bits(bits) != 0;
}

static void add_spectrum(const struct chain *chain, struct planes stored, uint32_t channel)
{
    const struct frame_space *space = &chain->space->frames;
    float *sums = sums_of(chain->plan, chain->space, channel);

    (void)stored;
    space->has_signal[channel] = space->has_signal[channel] || has_signal(chain);
    if (channel == chain->plan->frames.recipe->combine.reference)
        add_channel((struct adder){true, space->reference, sums}, chain);
    else
        add_channel((struct adder){false, space->reference, sums}, chain);
}

/* Of bins, in a channel's sums. */
static size_t vectors_of(const struct backend_plan *plan)
{
    return plan->folds ? 1 + 2 * divide_up(plan->fft.points / 2, LANES)
                       : divide_up(plan->bin_count, LANES);
}

/* Sums of zeros must be those of silence, and not of powers that float32 lost. */
static bool is_ordinary(const struct walk *walk, uint32_t channel)
{
    const struct backend_plan *plan = walk->plan;
    const float *own = sums_of(plan, walk->space, channel) + SUM_OWN * (size_t)LANES;
    size_t last = vectors_of(plan) - 1;
    int32_t lanes = plan->folds ? LANES : (int32_t)(plan->bin_count - last * LANES);
    words most = (words)floats_load(own + last * SUMS_FLOATS) & (words)(LANE_NUMBERS < lanes);

    for (size_t i = 0; i < last; i++)
        most = words_max(most, (words)floats_load(own + i * SUMS_FLOATS));
    return !any_above(most, (words)floats_of(MOST_ORDINARY_SUM)) &&
           (any_above(most, (words)floats_of(LEAST_ORDINARY_PEAK)) ||
            !walk->space->frames.has_signal[channel]);
}

/* One of a channel's sums, for the kept bins in their order. It lies in the space's `ordered`. */
static const float *ordered_sum(const struct walk *walk, uint32_t channel, size_t which)
{
    const struct backend_plan *plan = walk->plan;
    const float *from = sums_of(plan, walk->space, channel) + which * LANES;
    float *to = walk->space->frames.ordered;
    size_t points = plan->fft.points;
    float sign = which == SUM_IM ? -1 : 1;

    if (!plan->folds) {
        for (size_t i = 0, count = plan->bin_count; i < count; i += LANES, from += SUMS_FLOATS)
            floats_store(to + i, floats_load(from));
        return to;
    }
    to[0] = from[0];
    to[points] = from[1];
    for (size_t k = 1; k <= points / 2; k += LANES, from += 2 * SUMS_FLOATS) {
        floats_store(to + k, floats_load(from + SUMS_FLOATS));
        reversed_store(to + points - k - (LANES - 1), floats_load(from + 2 * SUMS_FLOATS) * sign);
    }
    return to + plan->spans->from;
}

/* The sum of a channel, normalised, weighted and times `factor`, joins one plane of a run. */
static void widen_sum(const struct walk *walk, const float *from, double factor, bool is_first,
                      double *restrict to)
{
    const double *gains = walk->plan->frames.power_gains;
    size_t count = walk->plan->bin_count;

    for (size_t i = 0; i < count; i++)
        to[i] = (is_first ? 0 : to[i]) + from[i] * gains[i] * factor;
}

/* On their way, I and Q take the places of the first channel's sums. */
static void widen_stokes(const struct walk *walk, bool is_first, double *run)
{
    size_t bins = walk->plan->bin_count;
    float *first = sums_of(walk->plan, walk->space, 0);
    const float *second = sums_of(walk->plan, walk->space, 1);

    for (size_t at = 0, end = vectors_of(walk->plan) * SUMS_FLOATS; at < end; at += SUMS_FLOATS) {
        floats x = floats_load(first + at + SUM_OWN * (size_t)LANES);
        floats y = floats_load(second + at + SUM_OWN * (size_t)LANES);

        floats_store(first + at + SUM_OWN * (size_t)LANES, x + y);
        floats_store(first + at + SUM_RE * (size_t)LANES, x - y);
    }
    widen_sum(walk, ordered_sum(walk, 0, SUM_OWN), 1, is_first, run);
    widen_sum(walk, ordered_sum(walk, 0, SUM_RE), 1, is_first, run + bins);
    widen_sum(walk, ordered_sum(walk, 1, SUM_RE), 2, is_first, run + 2 * bins);
    widen_sum(walk, ordered_sum(walk, 1, SUM_IM), 2, is_first, run + 3 * bins);
}

static void widen_channel(const struct walk *walk, uint32_t channel, bool is_first, double *run)
{
    const struct recipe *recipe = walk->plan->frames.recipe;
    size_t cells = recipe->contract.sums.cells;
    size_t real = channel == recipe->combine.reference ? SUM_OWN : SUM_RE;

    run += (size_t)channel * walk->plan->bin_count;
    widen_sum(walk, ordered_sum(walk, channel, real), 1, is_first, run + CROSS_RE * cells);
    widen_sum(walk, ordered_sum(walk, channel, SUM_IM), 1, is_first, run + CROSS_IM * cells);
    if (recipe->average.statistic == STATISTIC_COHERENCE)
        widen_sum(walk, ordered_sum(walk, channel, SUM_OWN), 1, is_first, run + CROSS_OWN * cells);
}

bool add_stretch(struct walk *walk, uint64_t lines, bool is_first, double *run)
{
    const struct recipe *recipe = walk->plan->frames.recipe;
    const struct frame_space *space = &walk->space->frames;
    struct walk start = *walk;

    memset(space->has_signal, 0, walk->channels * sizeof *space->has_signal);
    memset(space->stretch, 0,
           walk->channels * walk->plan->frames.stretch_bins * STRETCH_SUMS * sizeof(float));
    while (lines-- > 0)
        walk_spectra(walk, recipe->combine.reference, add_spectrum);
    for (uint32_t channel = 0; channel < walk->channels; channel++) {
        if (!is_ordinary(walk, channel)) {
            walk_rewind(walk, &start);
            return false;
        }
    }
    if (recipe->average.statistic == STATISTIC_STOKES)
        widen_stokes(walk, is_first, run);
    else
        for (uint32_t channel = 0; channel < walk->channels; channel++)
            widen_channel(walk, channel, is_first, run);
    return true;
}
