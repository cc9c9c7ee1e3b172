/* The Fourier transform of each line, after zeros up to its size. Each back end has its own. */
#include "common/steps/transform.h"

/* clang-format off */
const struct key transform_keys[] = {
    {STEP_KEY("fft_size", transform, size), NUMBER(VALUE_COUNT, "N", 1, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("auto"),
     .help = "The size of the transform. auto is the line's length; more appends zeros"},
    {0}};
/* clang-format on */

int transform_compile(const struct transform_settings *settings, struct transform_step *step,
                      struct compilation *c)
{
    struct signal_shape *shape = &c->shape;

    step->is_complex = shape->is_complex;
    step->size = settings->size ? settings->size : shape->values;
    if (step->size < shape->values)
        return step_refuse(c, "fft_size",
                           "fft_size = %u is less than the %u samples of %s; raise it, or cut the "
                           "signal into shorter lines with 'length'",
                           step->size, shape->values,
                           c->is_resampled ? "a resampled line" : "a line");
    c->contract->points = (uint32_t)max_u64(c->contract->length, step->size);
    c->fft_size = shape->values = step->size;
    shape->is_complex = true;
    shape->axis = (struct axis){.unit = "bin", .step = 1};
    if (shape->sample_rate > 0)
        shape->axis = (struct axis){.unit = "Hz",
                                    .first = c->input->center_frequency,
                                    .step = shape->sample_rate / step->size};
    return STEP_ACTIVE;
}
