/* Joins stretches of each line's bins to one value each. */
#include "common/steps/bands.h"

#include <math.h>

#define MOST_THIRDS 300 /* from 1 kHz, up or down: beyond any rate and length */

/* clang-format off */
static const struct choice band_lists[] = {
    [BANDS_NONE] = {.name = "none"}, [BANDS_OCTAVE] = {.name = "octave"},
    [BANDS_THIRD_OCTAVE] = {.name = "third-octave"},
    [BANDS_LIST] = {.name = "list", ARGUMENT_SPANS, "LOW:HIGH,...", -LARGEST_POSITION,
                    LARGEST_POSITION, .is_bare = true},
    {0}};
static const struct choice band_modes[] = {
    [BAND_SUM] = {.name = "sum"}, [BAND_MEAN] = {.name = "mean"}, [BAND_MAX] = {.name = "max"},
    {0}};

const struct key bands_keys[] = {
    {STEP_KEY("bands", bands, method), METHOD(band_lists), .preset = "none",
     .help = "Gives one value for each band: the standard ones, or stretches of the axis in its unit"},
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
    return axis_is_in(axis, "bin") ? 0 : axis->step / 2;
}

static struct stretch stretch_about(const struct compilation *c, double position)
{
    const struct axis *axis = &c->shape.axis;
    uint32_t wrap = axis->wrap_index;
    uint32_t bins = c->shape.values;

    if (wrap && fabs((axis->first - axis->wrap_first) / axis->step - (bins - wrap)) < 0.5)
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
    if (mode == BAND_SUM && !c->ratio)
        band->gain = c->band_gain;
    band->root_gain = (float)sqrt(band->gain);
    return 0;
}

static bool band_fits(const struct compilation *c, const struct axis *bands, uint32_t band)
{
    const struct axis *axis = &c->shape.axis;
    struct stretch stretch = stretch_about(c, axis_position(bands, band));
    double low = bins_from_edge(axis, stretch, axis_edge(bands, band, 0));
    double high = bins_from_edge(axis, stretch, axis_edge(bands, band, 1));

    return low >= 0 && high <= stretch.count && high - low >= 1;
}

/* The first series of standard bands that are a bin wide or more, and inside the spectrum. */
static int find_standard_bands(enum band_list kind, struct compilation *c, struct axis *bands,
                               uint32_t *count)
{
    if (step_need_hz(c, "bands", band_lists[kind].name) < 0)
        return -EINVAL;
    bands->thirds = kind == BANDS_OCTAVE ? 3 : 1;
    for (bands->first_third = -MOST_THIRDS; bands->first_third < MOST_THIRDS;
         bands->first_third += (int32_t)bands->thirds) {
        while (band_fits(c, bands, *count))
            ++*count;
        if (*count)
            return 0;
    }
    return step_refuse(c, "bands",
                       "no %s band lies inside the spectrum and is as wide as its bins of %g Hz; "
                       "raise 'length', or keep more bins",
                       band_lists[kind].name, c->shape.axis.step);
}

static int check_joining(enum band_mode mode, struct compilation *c)
{
    if (axis_has_bands(&c->shape.axis))
        return step_refuse(c, "bands", "bands joins bins, and the source has made bands of them");
    if (c->statistic == STATISTIC_H1)
        return step_refuse(c, "bands",
                           "bands joins powers, and h1 is a ratio of bins; take combine = cross, "
                           "and divide by the reference's bands");
    if (mode == BAND_MAX && c->statistic == STATISTIC_PAIRS)
        return step_refuse(c, "band_mode",
                           "band_mode = max cannot join the phases of pulse-pair; use mean");
    if (mode == BAND_MAX && (c->statistic == STATISTIC_CROSS || c->statistic == STATISTIC_STOKES))
        return step_refuse(
            c, "band_mode",
            "band_mode = max cannot join products of channels, which have a phase or "
            "a sign; use sum or mean");
    return 0;
}

int bands_compile(const struct bands_settings *settings, struct bands_step *step,
                  struct compilation *c)
{
    const struct method *method = &settings->method;
    struct axis axis = {.unit = c->shape.axis.unit, .edges = method->numbers.values};

    step->mode = settings->mode;
    if (method->kind == BANDS_NONE)
        return STEP_IDLE;
    step->count = (uint32_t)(method->numbers.count / 2);
    if (check_joining(step->mode, c) < 0 ||
        (method->kind != BANDS_LIST &&
         find_standard_bands(method->kind, c, &axis, &step->count) < 0))
        return -EINVAL;

    struct bin_band *bands = step_table(c, &step->table, step->count, sizeof *bands);
    struct bin_band unused;

    for (uint32_t i = 0; i < step->count; i++) {
        double edges[2] = {axis_edge(&axis, i, 0), axis_edge(&axis, i, 1)};

        if (place_band(c, step->mode, edges, bands ? &bands[i] : &unused) < 0)
            return -EINVAL;
    }
    c->contract->finish_cells = c->shape.values;
    c->shape.values = step->count;
    c->shape.axis = axis;
    c->has_bands = true;
    if (!statistic_is_complex(c->statistic))
        step_drop_phase(c, "bands");
    return step_in_frame_stage(c, "bands", false);
}
