/* The Fourier transform of each line, after zeros up to its size. Each back end has its own. */
#include "common/steps/transform.h"

#include <math.h>

#define HIGHEST_INDEX 100
#define NM_IN_UM 1000

/* clang-format off */
const struct key transform_keys[] = {
    {STEP_KEY("fft_size", transform, size), NUMBER(VALUE_COUNT, "N", 1, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("auto"),
     .help = "The size of the transform. auto is the line's length; more appends zeros"},
    {STEP_KEY("refractive_index", transform, refractive_index),
     NUMBER(VALUE_REAL, "X", 1, HIGHEST_INDEX), .preset = "1",
     .help = "Of the sample. It divides the depths that wavelengths gives"},
    {0}};
/* clang-format on */

/* For a line that has been through all steps before the transform. */
static struct axis bin_axis(const struct compilation *c, double refractive_index, uint32_t size)
{
    const struct input_settings *input = c->input;
    struct span nm = input->wavelengths;
    double samples = c->shape.values;

    if (nm.high > 0 && samples > 1)
        return (struct axis){.unit = "um",
                             .step = (samples - 1) / (2 * refractive_index * size *
                                                      fabs(1 / nm.low - 1 / nm.high) * NM_IN_UM)};
    /* Resampling straightens a chirp, and its samples still span the line. */
    if (input->chirp_slope > 0)
        return (struct axis){.unit = "m",
                             .step = SPEED_OF_LIGHT * input->sample_rate *
                                     (samples * c->contract->taps / c->contract->length) /
                                     (2 * input->chirp_slope * size)};
    if (c->shape.sample_rate > 0)
        return (struct axis){
            .unit = "Hz", .first = input->center_frequency, .step = c->shape.sample_rate / size};
    return (struct axis){.unit = "bin", .step = 1};
}

int transform_compile(const struct transform_settings *settings, struct transform_step *step,
                      struct compilation *c)
{
    struct signal_shape *shape = &c->shape;

    if (step_need_transform(c, "fft_size", settings->size != 0) < 0 ||
        step_need_transform(c, "refractive_index", settings->refractive_index != 1) < 0)
        return -EINVAL;
    step->is_complex = shape->is_complex || c->is_bypassed;
    step->size = settings->size ? settings->size : shape->values;
    if (step->size < shape->values)
        return step_refuse(c, "fft_size",
                           "fft_size = %u is less than the %u samples of %s; raise it, or cut the "
                           "signal into shorter lines with 'length'",
                           step->size, shape->values,
                           c->is_resampled ? "a resampled line" : "a line");
    c->contract->points = (uint32_t)max_u64(c->contract->length, step->size);
    if (!c->is_bypassed)
        shape->axis = bin_axis(c, settings->refractive_index, step->size);
    c->fft_size = shape->values = step->size;
    shape->is_complex = !c->drops_phase;
    return STEP_ACTIVE;
}
