/* Turns the positions at which a line is read into taps. */
#include "common/recipe/resample.h"

#include <errno.h>
#include <math.h>

#define LANCZOS_LOBES 8
#define MOST_TAPS (2 * LANCZOS_LOBES)

static double fraction_of_line(uint32_t j, uint32_t length)
{
    return length > 1 ? (double)j / (length - 1) : 0;
}

double polynomial_at(const struct table *coefficients, uint32_t j, uint32_t length)
{
    double t = fraction_of_line(j, length);
    double sum = 0;

    for (size_t i = coefficients->count; i-- > 0;)
        sum = sum * t + coefficients->values[i];
    return sum;
}

uint32_t resample_taps(enum interpolation interpolation)
{
    static const uint32_t taps[] = {
        [INTERPOLATION_LINEAR] = 2,
        [INTERPOLATION_CUBIC] = 4,
        [INTERPOLATION_LANCZOS] = MOST_TAPS,
    };

    return taps[interpolation];
}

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

int resample_check_axis(const struct method *resample, struct error *error)
{
    const double *values = resample->numbers.values;
    double direction = k_direction(resample);

    for (size_t i = 1; i < resample->numbers.count; i++)
        if (direction * (k_at(resample, i) - k_at(resample, i - 1)) <= 0)
            return error_set(error, -EINVAL,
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
    int taps = (int)resample_taps(interpolation);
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

void resample_fill(const struct pipeline_settings *pipeline, uint32_t length, uint32_t count,
                   int32_t *first, float *weights)
{
    const struct method *resample = &pipeline->resample;
    uint32_t sample = 0;

    for (uint32_t j = 0; j < count; j++) {
        double position;

        if (resample->kind == RESAMPLE_POLY)
            position = polynomial_at(&resample->numbers, j, count);
        else if (resample->kind == RESAMPLE_TABLE)
            position = resample->numbers.values[j];
        else
            position = even_k_position(resample, j, &sample);
        first[j] = place_taps(pipeline->interpolation, position, length, weights + j, count);
    }
}
