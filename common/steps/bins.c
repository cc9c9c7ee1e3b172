/* Puts the transform's bins in the order of a spectrum, and keeps a stretch of them. */
#include "common/steps/bins.h"

#include <float.h>
#include <math.h>

#define POSITION_ERROR                                                                             \
    (4 * DBL_EPSILON) /* relative: beside a high carrier, more than ON_AN_EDGE                     \
                       */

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
    {STEP_KEY("span", bins, span), NUMBER(VALUE_RANGE, "LOW:HIGH", -LARGEST_POSITION, LARGEST_POSITION),
     BLANK_BY_DEFAULT("all"),
     .help = "Keeps the bins from LOW up to HIGH, in the axis's unit"},
    {0}};
/* clang-format on */

static enum spectrum choose_spectrum(enum spectrum given, const struct compilation *c)
{
    if (c->is_bypassed)
        return SPECTRUM_FULL;
    if (given != SPECTRUM_AUTO)
        return given;
    if (!c->input->format.is_complex)
        return SPECTRUM_HALF;
    return c->input->chirp_slope > 0 ? SPECTRUM_FULL : SPECTRUM_CENTERED;
}

/* In Hz, the upper half of a full spectrum lies below its bin 0. */
static struct axis order_axis(struct axis axis, enum spectrum spectrum, uint32_t size)
{
    if (spectrum == SPECTRUM_FULL && axis_is_in(&axis, "Hz") && size > 1) {
        axis.wrap_index = (size + 1) / 2;
        axis.wrap_first = axis_centred(axis, size).first;
    }
    return spectrum == SPECTRUM_CENTERED ? axis_centred(axis, size) : axis;
}

static int find_span(struct span span, struct compilation *c, uint32_t *start, uint32_t *end)
{
    const struct axis *axis = &c->shape.axis;
    struct span all = {INFINITY, -INFINITY};
    uint32_t inside = 0;

    for (uint32_t i = 0; i < c->spectrum_bins; i++) {
        double position = axis_position(axis, i);
        double raised = position + ON_AN_EDGE * axis->step + POSITION_ERROR * fabs(position);

        all = (struct span){fmin(all.low, position), fmax(all.high, position)};
        if (raised < span.low || raised >= span.high)
            continue;
        *start = inside++ ? *start : i;
        *end = i + 1;
    }
    if (inside == 0)
        return step_refuse(c, "span",
                           "span = %.10g:%.10g holds none of the %u bins, which lie from %.10g to "
                           "%.10g; the unit is %s",
                           span.low, span.high, c->spectrum_bins, all.low, all.high, axis->unit);
    if (inside < *end - *start)
        return step_refuse(c, "span", "the bins of span = %.10g:%.10g do not follow each other%s",
                           span.low, span.high,
                           axis->wrap_index ? "; set spectrum to centered" : "");
    return 0;
}

static int find_kept(const struct bins_settings *settings, const char *spectrum,
                     struct compilation *c, uint32_t *start, uint32_t *end)
{
    uint32_t count = c->spectrum_bins;

    *start = (uint32_t)settings->kept.low;
    *end = slice_end(settings->kept, count);
    if (*end > count || *start >= *end)
        return step_refuse(
            c, "bins",
            "bins reaches index %u, and the %s spectrum of fft_size = %u has %u bins; "
            "stay within 0:%u",
            *start >= *end ? *start : *end - 1, spectrum, c->fft_size, count, count);
    if (settings->span.low == settings->span.high)
        return 0;
    if (*end - *start < count)
        return step_refuse(c, "span", "span and bins both say which bins to keep; remove one");
    return find_span(settings->span, c, start, end);
}

int bins_compile(const struct bins_settings *settings, struct bins_step *step,
                 struct compilation *c)
{
    enum spectrum spectrum = choose_spectrum(settings->spectrum, c);
    uint32_t size = c->fft_size;
    uint32_t start;
    uint32_t end;

    if (step_need_transform(c, "spectrum", settings->spectrum != SPECTRUM_AUTO) < 0)
        return -EINVAL;
    if (spectrum == SPECTRUM_CENTERED && c->input->chirp_slope > 0)
        return step_refuse(c, "spectrum",
                           "with chirp_slope every bin is a distance, and spectrum = centered "
                           "would make the farther half negative; set spectrum to auto");
    if (!c->is_bypassed)
        c->shape.axis = order_axis(c->shape.axis, spectrum, size);
    c->spectrum_bins = spectrum == SPECTRUM_HALF ? size / 2 + 1 : size;
    if (find_kept(settings, spectrum == SPECTRUM_HALF ? "half" : "whole", c, &start, &end) < 0)
        return -EINVAL;
    step->fft_size = size;
    step->first = (start + (spectrum == SPECTRUM_CENTERED ? size - size / 2 : 0)) % size;
    c->first_kept_bin = start;
    c->is_one_sided = spectrum == SPECTRUM_HALF && !c->input->format.is_complex;
    c->kept_bins = c->shape.values = end - start;
    c->shape.axis = axis_slice(c->shape.axis, start, end - start);
    return STEP_ACTIVE;
}
