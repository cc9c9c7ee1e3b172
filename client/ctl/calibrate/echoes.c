/* A recording as spectra, what stands out in them, and how wide a mirror's peak is. */
#include "client/ctl/calibrate/fringe.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_USABLE_BIN 3   /* a window spreads zero delay this far */
#define SKIRT_LOOKAHEAD 2    /* a skirt may pause this many bins before it falls on */
#define NOISE_PEAK_RATIO 30  /* 15 dB: one line's noise stays under this, over its median */
#define ROUNDING_FLOOR 1e-13 /* of the power at zero delay: what float32 leaves of a constant */
#define GAP_BINS (SKIRT_LOOKAHEAD + 1) /* after the skirt, whose mean power is the gap's */
#define CLEAR_RATIO 10                 /* of a sample's strongest echo over the gap, in power */
#define SKIRT_RATIO 3                  /* of a skirt over the gap, at least */
#define WIDTH_PADDING 16               /* points to a bin, where a peak's width is read */

double echoes_power(const double complex *spectrum, size_t bin, size_t length)
{
    return power_of(spectrum[bin] / 2 -
                    (spectrum[(bin + length - 1) % length] + spectrum[bin + 1]) / 4);
}

/* The source's own spectrum falls away from zero delay. Echoes begin where it stops falling. */
static size_t end_of_skirt(const double *profile, size_t bins)
{
    size_t lowest = FIRST_USABLE_BIN;

    for (size_t bin = lowest + 1; bin < bins / 4 && bin <= lowest + SKIRT_LOOKAHEAD; bin++)
        if (profile[bin] < profile[lowest])
            lowest = bin;
    return lowest;
}

static void find_profile(struct echoes *echoes)
{
    const struct lines *spectra = &echoes->spectra;

    echoes->profile = arena_alloc(spectra->length / 2, sizeof *echoes->profile);
    for (size_t line = 0; line < spectra->count; line++)
        for (size_t bin = 0; bin < spectra->length / 2; bin++)
            echoes->profile[bin] += echoes_power(lines_at(spectra, line), bin, spectra->length) /
                                    (double)spectra->count;
    echoes->first_bin = end_of_skirt(echoes->profile, spectra->length / 2);
}

/* A `frame-mean` background would take a still mirror away. */
static bool takes_background(const struct chain *chain, const struct recording *recording)
{
    return !recording->is_clock && chain->pipeline.background.method.kind != BACKGROUND_FRAME_MEAN;
}

static int transform(const struct chain *chain, const struct recording *recording, bool resampled,
                     const struct table *positions, bool with_background, struct echoes *echoes,
                     struct error *error)
{
    size_t length = resampled ? chain->recipe->resample.length : chain->recipe->contract.length;
    const struct override overrides[] = {
        {"window", .text = "rect"},
        {"dispersion", .text = "none"},
        {"fixed_pattern", .text = "none"},
        {"spectrum", .text = "full"},
        {"bins", .text = "all"},
        {"fft_size", .count = length},
        {"resample", .text = resampled ? NULL : "none", .table = positions},
        {"background", .text = with_background ? NULL : "none"},
        {0},
    };

    if (chain->input.format.is_complex || length < FRINGE_MIN_SAMPLES)
        return error_set(error, -EINVAL, "this takes real fringes of %d samples or more",
                         FRINGE_MIN_SAMPLES);
    *echoes = (struct echoes){.recording = recording};
    int result = chain_transform(chain, &recording->lines, overrides, &echoes->spectra, error);

    if (result < 0)
        return result;
    find_profile(echoes);
    echoes->rounding = ROUNDING_FLOOR * echoes->profile[0];
    return 0;
}

int echoes_find(const struct chain *chain, const struct recording *recording, bool resampled,
                const struct table *positions, struct echoes *echoes, struct error *error)
{
    return transform(chain, recording, resampled, positions, takes_background(chain, recording),
                     echoes, error);
}

double echoes_peak(const struct echoes *echoes)
{
    double peak = 0;

    for (size_t bin = echoes->first_bin; bin < echoes->spectra.length / 2; bin++)
        peak = fmax(peak, echoes->profile[bin]);
    return peak;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int echoes_check(const struct echoes *echoes, struct error *error)
{
    size_t count = echoes->spectra.length / 2 - echoes->first_bin;
    double *sorted = arena_alloc(count, sizeof *sorted);

    memcpy(sorted, echoes->profile + echoes->first_bin, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, ascending);
    /* Lines may repeat the same noise, so their number is given no credit. */
    double floor = fmax(sorted[count / 2], echoes->rounding);

    if (sorted[count - 1] > NOISE_PEAK_RATIO * floor)
        return 0;
    return error_set(
        error, -EDOM,
        "%s has no usable fringe: nothing stands 15 dB over the noise; check that both "
        "arms are open, and that the target is within range",
        echoes->recording->name);
}

/* Each line loses its own multiple of the mean line, since a source's brightness wavers. */
static void remove_shared(struct echoes *echoes)
{
    const struct lines *spectra = &echoes->spectra;
    double complex *mean = arena_alloc(spectra->length, sizeof *mean);
    double power = DBL_MIN;

    for (size_t line = 0; line < spectra->count; line++)
        for (size_t bin = 0; bin < spectra->length; bin++)
            mean[bin] += lines_at(spectra, line)[bin] / (double)spectra->count;
    for (size_t bin = 0; bin < spectra->length; bin++)
        power += power_of(mean[bin]);
    for (size_t line = 0; line < spectra->count; line++) {
        double complex *spectrum = lines_at(spectra, line);
        double share = 0;

        for (size_t bin = 0; bin < spectra->length; bin++)
            share += creal(spectrum[bin] * conj(mean[bin])) / power;
        for (size_t bin = 0; bin < spectra->length; bin++)
            spectrum[bin] -= share * mean[bin];
    }
    size_t skirt = echoes->first_bin;

    /* Echoes that begin at zero delay fall away from it too, and are no skirt. */
    find_profile(echoes);
    echoes->first_bin = min_u64(echoes->first_bin, skirt);
}

static double mean_power(const struct echoes *echoes, size_t first_bin, size_t bins)
{
    double sum = 0;

    for (size_t bin = first_bin; bin < first_bin + bins; bin++)
        sum += echoes->profile[bin];
    return sum / (double)bins;
}

/* Whether a gap follows the skirt. Else the echoes are the source's own ripple, or noise. */
static bool stands_clear(const struct echoes *echoes)
{
    return echoes_peak(echoes) > CLEAR_RATIO * mean_power(echoes, echoes->first_bin, GAP_BINS);
}

/* Where no skirt is left, cutting its bins out would blur the echoes that dispersion spread there.
 */
static void keep_zero_delay(struct echoes *echoes)
{
    if (!stands_clear(echoes) &&
        mean_power(echoes, 0, FIRST_USABLE_BIN) <
            SKIRT_RATIO * mean_power(echoes, echoes->first_bin, GAP_BINS)) {
        echoes->first_bin = 1;
        echoes->spans_zero = true;
    }
}

int echoes_find_sample(const struct chain *chain, const struct recording *recording,
                       struct echoes *echoes, struct error *error)
{
    bool knows_reference = chain->pipeline.background.method.kind == BACKGROUND_TABLE;
    int result = transform(chain, recording, true, NULL, false, echoes, error);

    if (result < 0)
        return result;
    double strongest = echoes_peak(echoes);

    remove_shared(echoes);
    /* A surface that crosses zero delay leaves no gap. */
    if (echoes_check(echoes, error) == 0 &&
        (stands_clear(echoes) || echoes_peak(echoes) > FAINTEST_SAMPLE * strongest)) {
        keep_zero_delay(echoes);
        return 0;
    }
    /* The sample stood still, so only a table can tell it from the reference arm's light. */
    result = transform(chain, recording, true, NULL, knows_reference, echoes, error);
    if (result < 0 || (result = echoes_check(echoes, error)) < 0)
        return result;
    if (knows_reference || stands_clear(echoes))
        return 0;
    return error_set(error, -EDOM,
                     "%s has no usable fringe: its echoes cannot be told from the source's own "
                     "spectrum; scan across the sample, move it further out, or calibrate "
                     "background first",
                     recording->name);
}

void echoes_analytic(const struct echoes *echoes, size_t line, size_t first_bin, size_t end_bin,
                     double complex *samples)
{
    size_t length = echoes->spectra.length;
    const double complex *spectrum = lines_at(&echoes->spectra, line);

    for (size_t bin = 0; bin < length; bin++)
        samples[bin] = bin >= first_bin && bin < end_bin ? conj(spectrum[bin]) : 0;
    arena_fft(samples, length);
    for (size_t i = 0; i < length; i++)
        samples[i] = conj(samples[i]) / (double)length;
}

/* How many points from `peak`, towards `step`, the magnitude last falls through `level`. */
static double reach(const struct lines *bins, size_t peak, long step, size_t span, double level)
{
    double distance = 0;

    for (size_t k = 1; k < span && peak + k * step < bins->length; k++) {
        double inner = cabs(bins->values[peak + (k - 1) * step]);
        double outer = cabs(bins->values[peak + k * step]);

        if (inner >= level && outer < level)
            distance = (double)k - (level - outer) / (inner - outer);
    }
    return distance;
}

int mirror_width(const struct chain *chain, const struct mirror *mirror,
                 const struct table *resample, const struct table *dispersion, double *width,
                 struct error *error)
{
    size_t length = resample ? resample->count : chain->recipe->resample.length;
    struct lines line = {lines_at(&mirror->recording->lines, mirror->line), 1,
                         mirror->recording->lines.length};
    const struct override overrides[] = {
        {"fixed_pattern", .text = "none"},
        {"spectrum", .text = "half"},
        {"bins", .text = "all"},
        {"fft_size", .count = min_u64(length * WIDTH_PADDING, LIMIT_FFT_SIZE)},
        {"resample", .table = resample},
        {"dispersion", .text = mirror->recording->is_clock ? "none" : NULL, .table = dispersion},
        {"background", .text = takes_background(chain, mirror->recording) ? NULL : "none"},
        {0},
    };
    struct lines bins;
    int result = chain_transform(chain, &line, overrides, &bins, error);

    if (result < 0)
        return result;
    double points_a_bin = 2 * (double)(bins.length - 1) / (double)length;
    size_t span = (size_t)(mirror->depth / 3 * points_a_bin);
    size_t peak = (size_t)min_u64(2 * span, bins.length - 1);

    for (size_t k = peak; k < min_u64(4 * span, bins.length); k++)
        if (cabs(bins.values[k]) > cabs(bins.values[peak]))
            peak = k;
    double half = cabs(bins.values[peak]) / 2;

    *width =
        (reach(&bins, peak, -1, span, half) + reach(&bins, peak, 1, span, half)) / points_a_bin;
    return 0;
}
