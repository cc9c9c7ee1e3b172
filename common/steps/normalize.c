/* Multiplies the bins so that a tone reads as its amplitude or RMS, or noise as a density. */
#include "common/steps/normalize.h"

#include <float.h>
#include <math.h>

#define CANCELLED 1e-12 /* a sum this small beside its terms is only their rounding */

/* clang-format off */
static const struct choice normalizations[] = {
    [NORMALIZE_NONE] = {.name = "none"}, [NORMALIZE_AMPLITUDE] = {.name = "amplitude"},
    [NORMALIZE_RMS] = {.name = "rms"}, [NORMALIZE_DENSITY] = {.name = "density"}, {0}};

const struct key normalize_keys[] = {
    {STEP_KEY("normalize", normalize, kind), CHOICE(normalizations), .preset = "none",
     .help = "Makes a tone read as its amplitude or its RMS, or noise as power per Hz"},
    {0}};
/* clang-format on */

double normalize_divisor(enum normalize kind, struct window_sums sums)
{
    if (kind == NORMALIZE_NONE)
        return 1;
    if (kind == NORMALIZE_DENSITY)
        return sqrt(sums.squares);
    return fabs(sums.plain) > CANCELLED * sums.absolute ? fabs(sums.plain) : 0;
}

int normalize_compile(const struct normalize_settings *settings, struct normalize_step *step,
                      struct compilation *c)
{
    bool is_density = settings->kind == NORMALIZE_DENSITY;
    double doubling = settings->kind == NORMALIZE_AMPLITUDE ? 2 : M_SQRT2;

    step->fft_size = c->fft_size;
    step->gain = step->edge_gain = 1;
    if (settings->kind == NORMALIZE_NONE)
        return STEP_IDLE;
    if (step_need_transform(c, "normalize", true) < 0)
        return -EINVAL;
    c->normalize = settings->kind;
    if (is_density && c->input->sample_rate == 0)
        return step_refuse(c, "normalize",
                           "normalize = density is power per Hz, so the input needs a sample_rate");
    if (is_density)
        c->band_gain = c->input->sample_rate / c->fft_size;
    if (settings->kind == NORMALIZE_RMS && c->window.squares > 0)
        c->band_gain = c->window.plain * c->window.plain / (c->fft_size * c->window.squares);
    if (!c->block)
        return STEP_ACTIVE;

    double divisor = normalize_divisor(settings->kind, c->window) *
                     (is_density ? sqrt(c->input->sample_rate) : 1);

    if (divisor == 0)
        return step_refuse(c, "normalize",
                           "normalize divides by the window's sum, and this window sums to zero; "
                           "change one of them");
    /* Back ends may square a gain in float32. */
    if (divisor < doubling / sqrtf(FLT_MAX) || divisor > 1 / sqrtf(FLT_MIN))
        return step_refuse(c, "normalize",
                           "normalize would divide by %g, which float32 cannot follow; scale the "
                           "window so that its peak is near 1",
                           divisor);
    step->edge_gain = (float)(1 / divisor);
    step->gain = (float)((c->is_one_sided ? doubling : 1) / divisor);
    return STEP_ACTIVE;
}
