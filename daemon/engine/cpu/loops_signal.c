/* The steps between decoding and the transform: background, resampling, window and dispersion. */
#include "daemon/engine/cpu/loops.h"

/* Sums kept side by side, so that no addition waits for the one before. */
#define PARTIAL_SUMS 32

void add_samples(const struct backend_plan *plan, const struct workspace *space)
{
    accumulate(MERGE_SUM, 1, background_term, (struct planes){space->samples, space->samples}, 1,
               plan->line_floats, space->sample_sums);
}

static void subtract_values(float *restrict x, const float *restrict values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        x[i] -= values[i];
}

static void subtract_line_mean(float *x, size_t length, size_t components)
{
    size_t count = length * components;
    size_t whole = count / PARTIAL_SUMS * PARTIAL_SUMS;
    double sums[PARTIAL_SUMS] = {0};

    for (size_t start = 0; start < whole; start += PARTIAL_SUMS)
#pragma GCC unroll 1
        for (size_t i = 0; i < PARTIAL_SUMS; i++)
            sums[i] += x[start + i];
    for (size_t i = whole; i < count; i++)
        sums[i - whole] += x[i];
    for (size_t half = PARTIAL_SUMS / 2; half >= components; half /= 2)
        for (size_t i = 0; i < half; i++)
            sums[i] += sums[half + i];

    float even = (float)(sums[0] / (double)length);
    float odd = (float)(sums[components - 1] / (double)length);

    for (size_t i = 0; i < count / 2; i++) {
        x[2 * i] -= even;
        x[2 * i + 1] -= odd;
    }
    if (count % 2)
        x[count - 1] -= even;
}

/* For the samples from `begin` to `end`, whose neighbourhood an end of the line may cut short. */
SHARED_INLINE void subtract_cut_means(size_t components, float *x, const double *sums,
                                      size_t length, const struct background_step *step,
                                      size_t begin, size_t end)
{
    for (size_t j = begin; j < end; j++) {
        struct neighbours around = background_neighbours(step, (uint32_t)length, (uint32_t)j);

        for (size_t c = 0; c < components; c++)
            x[j * components + c] -=
                (float)((sums[around.high * components + c] - sums[around.low * components + c]) /
                        (double)(around.high - around.low));
    }
}

/* Each mean is a difference of two running sums, so the width costs nothing. */
SHARED_INLINE void subtract_moving_mean(size_t components, float *x, double *sums, size_t length,
                                        const struct background_step *step)
{
    size_t width = step->width;
    size_t begin = min_u64(width, length);
    size_t end = max_u64(length - begin, begin);
    double weight = 1 / (double)(2 * width + 1);
    double running[2] = {0};

    for (size_t j = 0; j < length; j++)
        for (size_t c = 0; c < components; c++) {
            running[c] += x[j * components + c];
            sums[(j + 1) * components + c] = running[c];
        }
    subtract_cut_means(components, x, sums, length, step, 0, begin);
    for (size_t i = begin * components; i < end * components; i++)
        x[i] -=
            (float)((sums[i + (width + 1) * components] - sums[i - width * components]) * weight);
    subtract_cut_means(components, x, sums, length, step, end, length);
}

void subtract_background(const struct backend_plan *plan, const struct workspace *space)
{
    const struct recipe *recipe = plan->recipe;
    size_t length = recipe->contract.length;
    float *x = space->samples;

    switch (recipe->background.kind) {
    case BACKGROUND_NONE:
        break;
    case BACKGROUND_LINE_MEAN:
        subtract_line_mean(x, length, plan->components);
        break;
    case BACKGROUND_FRAME_MEAN:
        subtract_values(x, space->frame_mean, plan->line_floats);
        break;
    case BACKGROUND_HIGHPASS:
        if (plan->components == 1)
            subtract_moving_mean(1, x, space->sample_sums, length, &recipe->background);
        else
            subtract_moving_mean(2, x, space->sample_sums, length, &recipe->background);
        break;
    case BACKGROUND_TABLE:
        for (size_t i = 0; i < plan->line_floats; i++)
            x[i] -= (float)recipe->background.level[i & (plan->components - 1)];
        subtract_values(x, recipe_at(recipe, recipe->background.table), plan->line_floats);
        break;
    }
}

SHARED_INLINE void resample_with(int32_t taps, const struct backend_plan *plan, float *restrict x,
                                 float *restrict y)
{
    const struct recipe *recipe = plan->recipe;
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    const float *weights = recipe_at(recipe, recipe->resample.weights);
    const int32_t *bases = plan->tap_bases;
    size_t count = recipe->resample.length;
    float *last = x + recipe->contract.length - 1;

    for (int32_t t = 1; t <= taps; t++) {
        x[-t] = *x;
        last[t] = *last;
    }
    for (size_t start = 0; start < count; start += LANES) {
        int32_t base = bases[start / LANES];

        if (base != SCATTERED) {
            indices which = indices_load(first + start) - base;
            floats sum = {0};

#pragma GCC unroll 16
            for (int32_t t = 0; t < taps; t++) {
                int32_t later = t % TAPS_PER_LOAD(LANES);

                sum += floats_load(weights + t * count + start) *
                       floats_pick(x + base + t - later, which + later);
            }
            floats_store(y + start, sum);
            continue;
        }
        for (size_t j = start; j < min_u64(start + LANES, count); j++) {
            float sum = 0;

            for (int32_t t = 0; t < taps; t++)
                sum += weights[t * count + j] * x[first[j] + t];
            y[j] = sum;
        }
    }
}

/* Repeats the ends of `x` into its margins. */
static void resample(const struct backend_plan *plan, float *x, float *y)
{
    if (plan->recipe->resample.taps == 2)
        resample_with(2, plan, x, y);
    else if (plan->recipe->resample.taps == 4)
        resample_with(4, plan, x, y);
    else
        resample_with(16, plan, x, y);
}

/* From `samples` to `signal`. */
static void resample_complex(const struct backend_plan *plan, const struct workspace *space)
{
    for (size_t j = 0; j < plan->recipe->contract.length; j++) {
        space->split.re[j] = space->samples[2 * j];
        space->split.im[j] = space->samples[2 * j + 1];
    }
    resample(plan, space->split.re, space->resampled.re);
    resample(plan, space->split.im, space->resampled.im);
    for (size_t j = 0; j < plan->recipe->resample.length; j++) {
        space->signal[2 * j] = space->resampled.re[j];
        space->signal[2 * j + 1] = space->resampled.im[j];
    }
}

static void window_complex(const struct recipe *recipe, float *restrict signal)
{
    const float *restrict window = recipe_at(recipe, recipe->window.table);
    size_t count = recipe->resample.length;

    if (!recipe->window.is_complex) {
        for (size_t j = 0; j < count; j++) {
            signal[2 * j] *= window[j];
            signal[2 * j + 1] *= window[j];
        }
        return;
    }
    for (size_t j = 0; j < count; j++) {
        float re = signal[2 * j];
        float im = signal[2 * j + 1];

        signal[2 * j] = re * window[2 * j] - im * window[2 * j + 1];
        signal[2 * j + 1] = re * window[2 * j + 1] + im * window[2 * j];
    }
}

/* `y` may be `signal` itself in a halved transform. */
static void window_real(const struct backend_plan *plan, const float *y, float *signal)
{
    const struct recipe *recipe = plan->recipe;
    const float *restrict window = recipe_at(recipe, recipe->window.table);
    size_t count = recipe->resample.length;

    if (plan->halved) {
#pragma GCC ivdep
        for (size_t j = 0; j < count; j++)
            signal[j] = y[j] * window[j];
    } else if (recipe->window.is_complex) {
        for (size_t j = 0; j < count; j++) {
            float value = y[j];

            signal[2 * j] = value * window[2 * j];
            signal[2 * j + 1] = value * window[2 * j + 1];
        }
    } else {
        for (size_t j = 0; j < count; j++) {
            signal[2 * j] = y[j] * window[j];
            signal[2 * j + 1] = 0;
        }
    }
}

void shape_signal(const struct backend_plan *plan, const struct workspace *space)
{
    if (plan->components == 2) {
        if (plan->recipe->resample.taps)
            resample_complex(plan, space);
        window_complex(plan->recipe, space->signal);
    } else if (plan->recipe->resample.taps) {
        resample(plan, space->samples, space->resampled.re);
        window_real(plan, space->resampled.re, space->signal);
    } else {
        window_real(plan, space->samples, space->signal);
    }
}
