/* Puts the transform's bins in the order of a spectrum, and keeps a stretch of them. */
#include "common/steps/bins.h"

#include <string.h>

/* clang-format off */
static const struct choice spectra[] = {
    [SPECTRUM_AUTO] = {.name = "auto"}, [SPECTRUM_HALF] = {.name = "half"},
    [SPECTRUM_FULL] = {.name = "full"}, [SPECTRUM_CENTERED] = {.name = "centered"}, {0}};

const struct key bins_keys[] = {
    {STEP_KEY("spectrum", bins, spectrum), CHOICE(spectra), .preset = "auto",
     .help = "Which bins, in which order. auto is half for a real format; for a complex one "
             "it is centered, or full with chirp_slope"},
    {STEP_KEY("bins", bins, kept), NUMBER(VALUE_SLICE, "A:B", 0, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("all"),
     .help = "Keeps indices A to B-1 of that spectrum. Either end may be left out"},
    {0}};
/* clang-format on */

/* Where bins are signed, the upper half of the transform lies below its bin 0. */
static void cut_axis(const struct bins_step *step, bool is_signed, struct signal_shape *shape)
{
    struct axis *axis = &shape->axis;
    int64_t size = step->fft_size;
    int64_t first = step->first;
    int64_t first_negative = (size + 1) / 2;

    if (is_signed && first >= first_negative) {
        first -= size;
    } else if (is_signed && first + shape->values > first_negative) {
        axis->wrap_index = (uint32_t)(first_negative - first);
        axis->wrap_first = axis->first + (double)(first_negative - size) * axis->step;
    }
    axis->first += (double)first * axis->step;
}

int bins_compile(const struct bins_settings *settings, struct bins_step *step,
                 struct compilation *c)
{
    bool is_real = !c->input->format.is_complex;
    enum spectrum whole = c->input->chirp_slope > 0 ? SPECTRUM_FULL : SPECTRUM_CENTERED;
    enum spectrum usual = is_real ? SPECTRUM_HALF : whole;
    enum spectrum spectrum = settings->spectrum == SPECTRUM_AUTO ? usual : settings->spectrum;
    uint32_t size = c->fft_size;
    uint32_t count = spectrum == SPECTRUM_HALF ? size / 2 + 1 : size;
    uint32_t start = (uint32_t)settings->kept.low;
    uint32_t end = slice_end(settings->kept, count);

    if (spectrum == SPECTRUM_CENTERED && c->input->chirp_slope > 0)
        return step_refuse(c, "spectrum",
                           "with chirp_slope every bin is a distance, and spectrum = centered "
                           "would make the farther half negative; set spectrum to auto");
    if (end > count || start >= end)
        return step_refuse(
            c, "bins",
            "bins reaches index %u, and the %s spectrum of fft_size = %u has %u bins; "
            "stay within 0:%u",
            start >= end ? start : end - 1, spectrum == SPECTRUM_HALF ? "half" : "whole", size,
            count, count);
    step->fft_size = size;
    step->first = (start + (spectrum == SPECTRUM_CENTERED ? size - size / 2 : 0)) % size;
    c->spectrum_bins = count;
    c->first_kept_bin = start;
    c->is_one_sided = spectrum == SPECTRUM_HALF && is_real;
    c->kept_bins = c->shape.values = end - start;
    cut_axis(step,
             spectrum == SPECTRUM_CENTERED ||
                 (spectrum == SPECTRUM_FULL && strcmp(c->shape.axis.unit, "Hz") == 0),
             &c->shape);
    return STEP_ACTIVE;
}
