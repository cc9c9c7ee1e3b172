/* Reads each line at new positions, as a weighted sum of a few taps around each. */
#include "common/steps/resample.h"

#include <float.h>
#include <math.h>

#define MOST_OVERSHOOT 1.05 /* of a line's length: a fit may run a little past its end */
#define LANCZOS_LOBES 8
#define MOST_TAPS (2 * LANCZOS_LOBES)

/* clang-format off */
static const struct choice resamples[] = {
    [RESAMPLE_NONE] = {.name = "none"},
    [RESAMPLE_POLY] = {.name = "poly", ARGUMENT_REALS, "C0,C1,...", -FLT_MAX, FLT_MAX},
    [RESAMPLE_K] = {.name = "k", ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    [RESAMPLE_WAVELENGTH] = {.name = "wavelength", ARGUMENT_TABLE, "TABLE", FLT_MIN, FLT_MAX},
    [RESAMPLE_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX,
                        .has_no_set_length = true},
    {0}};
static const struct choice interpolations[] = {
    [INTERPOLATION_LINEAR] = {.name = "linear"}, [INTERPOLATION_CUBIC] = {.name = "cubic"},
    [INTERPOLATION_LANCZOS] = {.name = "lanczos"}, {0}};

const struct key resample_keys[] = {
    {STEP_KEY("resample", resample, method), METHOD(resamples), .preset = "none",
     .help = "The positions at which to read each line, or each sample's k or wavelength"},
    {STEP_KEY("interpolation", resample, interpolation), CHOICE(interpolations), .preset = "cubic",
     .help = "How resampling reads between samples"},
    {0}};
/* clang-format on */

static const uint32_t tap_counts[] = {
    [INTERPOLATION_LINEAR] = 2,
    [INTERPOLATION_CUBIC] = 4,
    [INTERPOLATION_LANCZOS] = MOST_TAPS,
};

static double k_at(const struct method *resample, size_t sample)
{
    double value = resample->numbers.values[sample];

    return resample->kind == RESAMPLE_WAVELENGTH ? 1 / value : value;
}

/* 1 where k rises from the first sample to the last, else -1. */
static double k_direction(const struct method *resample)
{
    return k_at(resample, resample->numbers.count - 1) > k_at(resample, 0) ? 1 : -1;
}

static int check_axis(const struct method *resample, struct compilation *c)
{
    const double *values = resample->numbers.values;
    double direction = k_direction(resample);

    for (size_t i = 1; i < resample->numbers.count; i++)
        if (direction * (k_at(resample, i) - k_at(resample, i - 1)) <= 0)
            return step_refuse(c, "resample",
                               "resample: the table must rise or fall all the way, but entries %zu "
                               "and %zu (from 0) are %.10g and %.10g; smooth it, or save it with "
                               "more digits",
                               i - 1, i, values[i - 1], values[i]);
    return 0;
}

/* Where k has gone `j` even steps. `*sample` is where the search for the step before stopped. */
static double even_k_position(const struct method *resample, uint32_t j, uint32_t *sample)
{
    uint32_t length = (uint32_t)resample->numbers.count;
    double start = k_at(resample, 0);
    double k = start + (k_at(resample, length - 1) - start) * fraction_of_line(j, length);
    double direction = k_direction(resample);
    double below;

    if (j == length - 1)
        return j;
    while (*sample + 2 < length && direction * (k - k_at(resample, *sample + 1)) >= 0)
        ++*sample;
    below = k_at(resample, *sample);
    return *sample + (k - below) / (k_at(resample, *sample + 1) - below);
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double kernel(enum interpolation interpolation, double distance)
{
    double d = fabs(distance);

    if (interpolation == INTERPOLATION_LINEAR)
        return 1 - d;
    if (interpolation == INTERPOLATION_LANCZOS)
        return sinc(d) * sinc(d / LANCZOS_LOBES);
    /* Catmull-Rom */
    return d <= 1 ? (1.5 * d - 2.5) * d * d + 1 : ((2.5 - 0.5 * d) * d - 4) * d + 2;
}

/* Writes one position's weights, `stride` apart, and returns its first sample. */
static int32_t place_taps(enum interpolation interpolation, double position, uint32_t length,
                          float *weights, size_t stride)
{
    int taps = (int)tap_counts[interpolation];
    int before = taps / 2 - 1;
    double whole = floor(position);
    double exact[MOST_TAPS];
    double sum = 0;

    for (int t = 0; t < taps; t++) {
        exact[t] = kernel(interpolation, position - whole + before - t);
        sum += exact[t];
    }
    for (int t = 0; t < taps; t++)
        weights[t * stride] = (float)(exact[t] / sum);
    /* Further out, every tap reads the same end sample anyway. */
    return (int32_t)fmin(fmax(whole - before, -taps), length);
}

/* Whether a position seems to be meant for the line as it was before `crop`. */
static bool ignores_crop(const struct compilation *c, const struct method *method, double position)
{
    const struct contract *contract = c->contract;
    bool fits_whole_line =
        method->kind == RESAMPLE_TABLE && method->numbers.count == contract->input.samples;

    return step_line_is_cropped(c) &&
           position > contract->length * (fits_whole_line ? 1 : MOST_OVERSHOOT) + 1;
}

int resample_compile(const struct resample_settings *settings, struct resample_step *step,
                     struct compilation *c)
{
    const struct method *method = &settings->method;
    uint32_t length = c->shape.values;
    uint32_t count = method->kind == RESAMPLE_TABLE ? (uint32_t)method->numbers.count : length;
    uint32_t sample = 0;

    step->length = count;
    if (method->kind == RESAMPLE_NONE)
        return STEP_IDLE;
    if (step_need_transform(c, "resample", true) < 0)
        return -EINVAL;
    if (c->contract->taps > 1)
        return step_refuse(c, "resample",
                           "polyphase needs samples that are evenly spaced in time; remove it, or "
                           "resample");
    if ((method->kind == RESAMPLE_K || method->kind == RESAMPLE_WAVELENGTH) &&
        (step_check_table(c, "resample", &method->numbers) < 0 || check_axis(method, c) < 0))
        return -EINVAL;
    step->taps = tap_counts[settings->interpolation];
    c->shape.values = count;
    c->shape.sample_rate = 0;
    c->is_resampled = true;

    int32_t *first = step_table(c, &step->first, count, sizeof *first);
    float *weights = step_table(c, &step->weights, count, step->taps * sizeof *weights);

    for (uint32_t j = 0; first && j < count; j++) {
        double position;

        if (method->kind == RESAMPLE_POLY)
            position = polynomial_at(&method->numbers, j, count);
        else if (method->kind == RESAMPLE_TABLE)
            position = method->numbers.values[j];
        else
            position = even_k_position(method, j, &sample);
        if (ignores_crop(c, method, position))
            return step_refuse(
                c, "resample",
                "resample reads at position %g, and crop keeps %u samples; positions count from "
                "the first of those, so calibrate again or remove crop",
                position, length);
        first[j] = place_taps(settings->interpolation, position, length, weights + j, count);
    }
    return STEP_ACTIVE;
}
