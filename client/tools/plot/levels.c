/* The scale reaches up to the largest value, so that one peak stands out from any amount of noise.
 */
#include "client/tools/plot/levels.h"

#include "client/files/description.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_SIZE 16384
#define GOLDEN_RATIO 0.6180339887498949 /* its multiples fall evenly on rows and columns alike */

/* Magnitudes whose largest is so many times their median would leave a linear scale empty. */
#define WIDE_RATIO 20

/* The darkest share of an image is noise, as a rule, and more of a scan's. */
#define SPECTROGRAM_BLACK 0.05
#define SCAN_BLACK 0.25
#define BANDS_BLACK 0.002
#define DEEPEST_IMAGE_DB 120

/* A curve's axis follows a few dips only so far below the rest. */
#define CURVE_FLOOR 0.01
#define DEEPEST_DIP_DB 40
#define CURVE_MARGIN 0.04
#define LOWEST_BAR_DB 10

#define ROUNDING 1e-4     /* relative: values so near each other are equal */
#define OFFSET_SHARE 0.03 /* of the bins, at most, are the slope down from bin 0 */

struct survey {
    float least; /* of the values that count; above `most` where none does */
    float most;
    bool has_nan;
    size_t count;
    float sample[SAMPLE_SIZE]; /* in order */
};

/* Digital silence would take up the whole scale. */
static bool counts(const struct subject *subject, float value)
{
    const struct values *values = subject->values;

    return isfinite(value) && (!values_are_levels(values) || values->is_stokes ||
                               value > (values->scale == SCALE_DB ? STEP_DB_FLOOR : 0));
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void take_survey(const struct subject *subject, struct survey *survey)
{
    struct grid *grid = subject->grid;
    bool has_curves = grid_has_curves(grid);
    size_t panels = grid_first_panels(grid);
    /* Each line or column has the values that count first, and then any phases. */
    size_t each = has_curves ? 2 * panels * grid->points.count : panels * grid->bins.count;
    size_t stride = each / panels * grid->channels;
    const float *values = has_curves ? (const float *)grid_curve(grid, 0, 0) : grid->values;
    size_t count = each * (has_curves ? grid->lines.indices : grid->lines.count);

    *survey = (struct survey){.least = INFINITY, .most = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        float value = values[i / each * stride + i % each];

        survey->has_nan |= value == -INFINITY;
        if (counts(subject, value)) {
            survey->least = fminf(survey->least, value);
            survey->most = fmaxf(survey->most, value);
        }
    }
    for (size_t i = 0; count && i < SAMPLE_SIZE; i++) {
        size_t at = (size_t)(fmod((double)i * GOLDEN_RATIO, 1) * (double)count);
        float value = values[at / each * stride + at % each];

        if (counts(subject, value))
            survey->sample[survey->count++] = value;
    }
    qsort(survey->sample, survey->count, sizeof *survey->sample, compare);
}

static double quantile(const struct survey *survey, double share)
{
    return survey->count ? survey->sample[(size_t)(share * (double)survey->count)] : survey->least;
}

static double row_sum(const struct subject *subject, uint32_t channel, uint32_t row)
{
    double sum = 0;

    for (uint32_t column = 0; column < subject->grid->lines.count; column++) {
        float value = grid_column(subject->grid, column, channel)[row];

        sum += counts(subject, value) ? value : 0;
    }
    return sum;
}

/* Under a Hann window an offset has the same amplitude in bins 0 and 1, but for rounding. */
static bool falls_after(const struct subject *subject, uint32_t channel, uint32_t row)
{
    double next = row_sum(subject, channel, row + 1);

    return row_sum(subject, channel, row) > next - (row ? 0 : ROUNDING * fabs(next));
}

/* An offset, or the spectrum of an OCT source, fills the first bins and dwarfs all else. */
static float most_past_offset(const struct subject *subject)
{
    struct grid *grid = subject->grid;
    float most = -INFINITY;

    for (uint32_t channel = 0; channel < grid_first_panels(grid); channel++) {
        uint32_t first = 0;

        while (first + 1 < grid->bins.count && first < 1 + OFFSET_SHARE * grid->bins.count &&
               falls_after(subject, channel, first))
            first++;
        for (uint32_t column = 0; column < grid->lines.count; column++)
            for (uint32_t row = first; row < grid->bins.count; row++)
                if (counts(subject, grid_column(grid, column, channel)[row]))
                    most = fmaxf(most, grid_column(grid, column, channel)[row]);
    }
    return most;
}

static double level_of(const struct levels *levels, double value)
{
    return levels->is_logarithmic ? log10(value) : value;
}

/* How far apart two levels lie whose ratio is so many dB. No limit on a linear scale. */
static double length_of_db(const struct subject *subject, const struct levels *levels, double db)
{
    if (levels->is_logarithmic)
        return db / (subject->values->scale == SCALE_POWER ? 10 : 20);
    return subject->values->scale == SCALE_DB ? db : INFINITY;
}

static void fit_results(const struct subject *subject, const struct survey *survey,
                        struct levels *levels)
{
    const struct grid *grid = subject->grid;
    bool is_db = subject->values->scale == SCALE_DB;
    bool has_bands = description_inherited(subject->description, "bands", "none");
    bool has_offset = !grid_has_curves(grid) && !has_bands && grid->style.kind == PICTURE_LINES;
    double most = has_offset ? most_past_offset(subject) : survey->most;
    double black = quantile(survey, has_bands                 ? BANDS_BLACK
                                    : grid->style.bins_upward ? SPECTROGRAM_BLACK
                                                              : SCAN_BLACK);

    most = most > black ? most : survey->most;
    levels->is_logarithmic = !is_db && most > WIDE_RATIO * quantile(survey, 0.5);
    levels->is_exceeded = survey->most > most;
    levels->high = level_of(levels, most);
    if (!grid_has_curves(grid))
        levels->low = fmax(level_of(levels, black < most ? black : survey->least),
                           levels->high - length_of_db(subject, levels, DEEPEST_IMAGE_DB));
    else if (is_db || levels->is_logarithmic)
        levels->low = fmax(level_of(levels, survey->least),
                           level_of(levels, quantile(survey, CURVE_FLOOR)) -
                               length_of_db(subject, levels, DEEPEST_DIP_DB));
    if (levels->has_bars && (is_db || levels->is_logarithmic))
        levels->low -= length_of_db(subject, levels, LOWEST_BAR_DB);
}

static void fit_floats(const struct subject *subject, uint32_t panel, const struct survey *survey,
                       struct levels *levels)
{
    const struct values *values = subject->values;
    bool is_db = !values->decoding && values->scale == SCALE_DB;

    if (grid_is_phase(subject->grid, panel)) {
        levels->low = -M_PI;
        levels->high = M_PI;
    } else if (values->ratio && strcmp(values->ratio, "coherence") == 0 &&
               survey->most <= 1 + ROUNDING) {
        levels->high = 1; /* only a sum over a band can be more */
    } else if (survey->least > survey->most) {
        levels->low = is_db ? STEP_DB_FLOOR : 0;
        levels->high = levels->low + 1;
    } else if (values->decoding) {
        levels->low = survey->least;
        levels->high = survey->most;
    } else if (values->is_stokes) {
        levels->high = fmaxf(survey->most, -survey->least);
        levels->low = grid_has_curves(subject->grid) ? fminf(survey->least, 0) : -levels->high;
    } else if (values->ratio) {
        levels->high = survey->most;
    } else {
        fit_results(subject, survey, levels);
    }
    if (levels->high <= levels->low) {
        double room = is_db || levels->high == 0 ? 1 : fabs(levels->high) / 2;

        levels->low -= room;
        levels->high += room;
    }
    if (!grid_has_curves(subject->grid))
        return;
    double margin = CURVE_MARGIN * (levels->high - levels->low);

    levels->low -= levels->has_bars && levels->low == 0 ? 0 : margin;
    levels->high += margin;
}

struct levels levels_choose(const struct subject *subject, uint32_t panel, struct plot_axis *axis)
{
    static struct survey survey;
    struct grid *grid = subject->grid;
    struct levels levels = {.has_bars = grid_has_curves(grid) && !grid_is_phase(grid, panel) &&
                                        description_has_standard_bands(subject->description)};

    if (grid->type == SAMPLE_F32) {
        take_survey(subject, &survey);
        fit_floats(subject, panel, &survey, &levels);
        levels.has_nan = survey.has_nan;
        axis_span(axis, levels.low, levels.high);
    } else {
        const struct span *range = &subject->values->settings.pipeline.encode.range;

        levels.high = grid->type == SAMPLE_U8 ? UINT8_MAX : UINT16_MAX;
        axis_span(axis, range->low, range->high);
    }
    levels.foot = subject->values->is_stokes ? levels_share(&levels, 0) : 0;
    axis->is_logarithmic = levels.is_logarithmic;
    if (panel)
        return levels;
    grid->black = levels.is_logarithmic ? pow(10, levels.low) : axis->pieces->low;
    grid->white = levels.is_logarithmic ? pow(10, levels.high) : axis->pieces->high;
    return levels;
}

double levels_share(const struct levels *levels, float value)
{
    return fmin(fmax((level_of(levels, value) - levels->low) / (levels->high - levels->low), 0), 1);
}
