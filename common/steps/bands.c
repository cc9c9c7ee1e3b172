/* Joins stretches of each line's bins to one value each. */
#include "common/steps/bands.h"

#include "common/steps/normalize.h"

#include <math.h>
#include <string.h>

#define LARGEST_POSITION 1e19
#define ON_AN_EDGE 1e-9 /* bins: an end this near to a bin's edge is there but for rounding */

/* clang-format off */
static const struct choice band_lists[] = {
    [BANDS_NONE] = {.name = "none"},
    [BANDS_LIST] = {.name = "list", ARGUMENT_SPANS, "LOW:HIGH,...", -LARGEST_POSITION,
                    LARGEST_POSITION, .is_bare = true},
    {0}};
static const struct choice band_modes[] = {
    [BAND_SUM] = {.name = "sum"}, [BAND_MEAN] = {.name = "mean"}, [BAND_MAX] = {.name = "max"},
    {0}};

const struct key bands_keys[] = {
    {STEP_KEY("bands", bands, method), METHOD(band_lists), .preset = "none",
     .help = "Gives one value for each of these stretches of the axis, in its unit"},
    {STEP_KEY("band_mode", bands, mode), CHOICE(band_modes), .preset = "sum",
     .help = "How the power of a band's bins is joined"},
    {0}};
/* clang-format on */

/* Bins that follow each other on the axis. After the last of a line comes its first. */
struct stretch {
    uint32_t first;
    uint32_t count;
    double edge; /* where the first begins */
};

/* A bin lies about its position. Without a unit it starts there, so that A:B are bins A to B-1. */
static double lead_of(const struct axis *axis)
{
    return strcmp(axis->unit, "bin") == 0 ? 0 : axis->step / 2;
}

static struct stretch stretch_about(const struct compilation *c, double position)
{
    const struct axis *axis = &c->shape.axis;
    uint32_t wrap = axis->wrap_index;
    uint32_t bins = c->shape.values;

    if (wrap && bins == c->fft_size)
        return (struct stretch){wrap, bins, axis->wrap_first - lead_of(axis)};
    if (wrap && position < (axis->wrap_first + (bins - wrap - 1) * axis->step + axis->first) / 2)
        return (struct stretch){wrap, bins - wrap, axis->wrap_first - lead_of(axis)};
    return (struct stretch){0, wrap ? wrap : bins, axis->first - lead_of(axis)};
}

static double bins_from_edge(const struct axis *axis, struct stretch stretch, double position)
{
    double bins = (position - stretch.edge) / axis->step;

    return fabs(bins - rint(bins)) < ON_AN_EDGE ? rint(bins) : bins;
}

/* What makes the sum of a band's power the signal's mean square in it. */
static double sum_gain(const struct compilation *c)
{
    if (c->ratio)
        return 1;
    if (c->normalize == NORMALIZE_DENSITY)
        return c->input->sample_rate / c->fft_size;
    if (c->normalize == NORMALIZE_RMS && c->block)
        return c->window.plain * c->window.plain / (c->fft_size * c->window.squares);
    return 1;
}

static int place_band(struct compilation *c, enum band_mode mode, const double edges[2],
                      struct bin_band *band)
{
    const struct axis *axis = &c->shape.axis;
    struct stretch stretch = stretch_about(c, (edges[0] + edges[1]) / 2);
    double low = bins_from_edge(axis, stretch, edges[0]);
    double high = bins_from_edge(axis, stretch, edges[1]);
    bool is_near = low >= -1 && high <= stretch.count + 1.0;

    low = fmax(low, 0);
    high = fmin(high, stretch.count);
    if (!is_near || low >= high)
        return step_refuse(c, "bands",
                           "the band %.10g:%.10g is not within the spectrum, which reaches from "
                           "%.10g to %.10g; the unit is %s",
                           edges[0], edges[1], stretch.edge,
                           stretch.edge + stretch.count * axis->step, axis->unit);
    band->first = (stretch.first + (uint32_t)low) % c->shape.values;
    band->count = (uint32_t)(ceil(high) - floor(low));
    band->first_share = (float)(fmin(floor(low) + 1, high) - low);
    band->last_share = (float)(high - (ceil(high) - 1));
    band->gain = mode == BAND_MEAN ? 1 / (high - low) : 1;
    if (mode == BAND_SUM)
        band->gain = sum_gain(c);
    band->root_gain = (float)sqrt(band->gain);
    return 0;
}

int bands_compile(const struct bands_settings *settings, struct bands_step *step,
                  struct compilation *c)
{
    const struct table *edges = &settings->method.numbers;

    step->mode = settings->mode;
    if (settings->method.kind == BANDS_NONE)
        return STEP_IDLE;
    if (c->has_pairs && step->mode == BAND_MAX)
        return step_refuse(c, "band_mode",
                           "band_mode = max cannot join the phases of pulse-pair; use mean");
    step->count = (uint32_t)(edges->count / 2);

    struct bin_band *bands = step_table(c, &step->table, step->count, sizeof *bands);
    struct bin_band unused;

    for (size_t i = 0; i < step->count; i++)
        if (place_band(c, step->mode, &edges->values[2 * i], bands ? &bands[i] : &unused) < 0)
            return -EINVAL;
    c->contract->finish_cells = c->shape.values;
    c->shape.values = step->count;
    c->shape.axis = (struct axis){.unit = c->shape.axis.unit, .edges = edges->values};
    if (!c->has_pairs)
        step_drop_phase(c, "bands");
    return step_in_frame_stage(c, "bands", false);
}
