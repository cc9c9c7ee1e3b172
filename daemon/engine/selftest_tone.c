/* The line that gathers most in one of the bins that the self-test checks. */
#include "daemon/engine/selftest_tone.h"

#include "common/reference/fft.h"

#include <math.h>
#include <stdlib.h>

/* The checked bin nearest to a quarter of the rate, which high-pass and interpolation both pass. */
static uint32_t choose_index(const struct recipe *recipe, const struct reference_job *job)
{
    double size = recipe->transform.size;
    double least = INFINITY;
    uint32_t best = 0;

    /* At the end of a stretch, the reference could not tell whether it is a peak. */
    if (job->is_stretch && job->bins < recipe->frame_stage.bins)
        return step_bin_index(&recipe->bins, reference_bin(recipe, job, job->bins / 2));
    for (uint32_t i = 0; i < job->bins; i++) {
        uint32_t index = step_bin_index(&recipe->bins, reference_bin(recipe, job, i));
        double distance = fabs(fabs(index - size / 2) - size / 4);

        if (distance < least) {
            least = distance;
            best = index;
        }
    }
    return best;
}

/* Adds `share` to the samples that resampled value `j` is made from, by their weights. */
static void spread(const struct recipe *recipe, size_t j, double complex share,
                   float complex *samples)
{
    const struct resample_step *step = &recipe->resample;
    const int32_t *first = recipe_at(recipe, step->first);
    const float *weights = recipe_at(recipe, step->weights);

    if (step->taps == 0)
        samples[j] = (float complex)share;
    for (size_t tap = 0; tap < step->taps; tap++) {
        int64_t at = first[j] + (int64_t)tap;

        samples[at < 0 ? 0 : min_u64((uint64_t)at, recipe->contract.length - 1)] +=
            (float complex)share * weights[tap * step->length + j];
    }
}

struct selftest_tone selftest_tone_make(const struct recipe *recipe,
                                        const struct reference_job *job)
{
    struct selftest_tone tone = {calloc(recipe->contract.length, sizeof(float complex)), 0};
    const float *window = recipe_at(recipe, recipe->window.table);
    double complex turn = cexp(I * (2 * M_PI * choose_index(recipe, job) / recipe->transform.size));
    double complex phase = 1;

    if (!tone.samples)
        return tone;
    for (size_t j = 0; j < recipe->resample.length; j++) {
        double complex undone =
            recipe->window.is_complex
                ? __builtin_complex((double)window[2 * j], -(double)window[2 * j + 1])
                : window[j];

        spread(recipe, j, reference_times(undone, phase), tone.samples);
        phase = reference_times(phase, turn);
    }
    for (size_t j = 0; j < recipe->contract.length; j++) {
        double complex sample = tone.samples[j];
        double size = sqrt(creal(reference_times(sample, conj(sample))));

        tone.samples[j] = size > 0 && isfinite(size) ? (float complex)(sample / size) : 0;
        tone.height += size;
    }
    if (!recipe->contract.input.format.is_complex)
        tone.height /= 2;
    return tone;
}
