/* Turns the values of a picture into shades, and suggests the levels for that. */
#include "client/tools/view/shade.h"

#include "client/tools/view/meaning.h"
#include "common/contract/list.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_SIZE 2048
#define BLACK_QUANTILE 0.3 /* noise, as a rule */
#define QUIET_QUANTILE 0.1 /* the same in a waterfall, where that is only in the quiet times */
#define BRIGHT_QUANTILE 0.998
#define ENFACE_QUANTILE 0.02 /* at either end: all of such an image is signal */
#define ROOM 0.15            /* more than the slack of levels.js */
#define DEEPEST_DB 100.0     /* or digital silence would take up the whole scale */
#define GOLDEN_RATIO 0.6180339887498949

void shade_decibels(enum scale scale, float *values, size_t count)
{
    float per_bit = (float)STEP_DB_PER_BIT * (scale == SCALE_POWER ? 1.0F : 2.0F);

    for (size_t i = 0; i < count; i++) {
        float value = values[i];
        float db = step_floor_db(per_bit * step_log2(value < FLT_MIN ? 0 : value));

        values[i] = fabsf(value) <= FLT_MAX ? db : value;
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The bin up to which the spectrum falls from its start: the signal's offset, and no signal. */
static uint32_t end_of_offset(const float *high, const struct cells *plot, float floor)
{
    uint32_t cell = 0;

    if (plot->first > (plot->starts ? 1 : 0))
        return 0;
    /* A weighting makes bin 0 silent, and on a logarithmic axis several cells share a bin. */
    while (cell < plot->count / 2 && (high[cell + 1] < high[cell] || (!cell && high[0] <= floor) ||
                                      cells_start(plot, cell) == cells_start(plot, cell + 1)))
        cell++;
    return cells_start(plot, cell);
}

struct sample {
    size_t count;
    float values[SAMPLE_SIZE]; /* sorted */
    double highest;            /* of the whole image */
};

static double quantile(const struct sample *sample, double share)
{
    return sample->values[(size_t)(share * (double)sample->count)];
}

/* Steps of the golden ratio fall evenly on an image of any width. Only values over `floor` count.
 */
static void take_sample(const struct reduction *reduction, const struct region *region,
                        uint32_t first_bin, float floor, struct sample *sample)
{
    const float *high = trace_of(reduction, region, TRACE_HIGH);
    size_t cells = region->bins.count;

    sample->count = 0;
    sample->highest = floor;
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        size_t line = i * region->lines.count / SAMPLE_SIZE;
        uint32_t cell = (uint32_t)(fmod((double)i * GOLDEN_RATIO, 1) * (double)cells);
        float value = reduction->image[line * cells + cell];

        if (cells_start(&region->bins, cell) >= first_bin && isfinite(value) && value > floor)
            sample->values[sample->count++] = value;
    }
    qsort(sample->values, sample->count, sizeof *sample->values, compare);
    for (uint32_t cell = 0; cell < region->plot.count; cell++)
        if (cells_start(&region->plot, cell) >= first_bin && isfinite(high[cell]))
            sample->highest = fmax(sample->highest, high[cell]);
    if (!sample->count && sample->highest > floor)
        sample->values[sample->count++] = (float)sample->highest;
}

/* As far to one side as to the other. A kurtosis reaches from 0 to 2, unless noise goes further. */
static struct contrast about_centre(const struct sample *sample, double centre)
{
    double reach = fmax(quantile(sample, BRIGHT_QUANTILE) - centre,
                        centre - quantile(sample, 1 - BRIGHT_QUANTILE));

    reach = reach > 0 ? reach : sample->highest - centre;
    if (centre > 0)
        reach = fmin(reach, fmax(centre, 2 * (quantile(sample, 1 - BLACK_QUANTILE) - centre)));
    reach = reach > 0 ? reach : 1;
    return (struct contrast){centre - reach, centre + reach};
}

/* For detections, and for one value a line, which is drawn as a curve: nothing is cut off. */
static struct contrast around_all(const struct sample *sample)
{
    double room = ROOM * (sample->highest - sample->values[0]);

    return (struct contrast){sample->values[0] - room, sample->highest + room};
}

static bool suggest_for_image(const struct sheet *sheet, const struct reduction *reduction,
                              const struct region *region, bool in_db, struct contrast *levels)
{
    const struct values *values = &sheet->latest->values;
    const float *high = trace_of(reduction, region, TRACE_HIGH);
    bool has_offset = sheet_has_spectra(sheet, region->channel);
    struct sample sample;

    take_sample(reduction, region,
                has_offset ? end_of_offset(high, &region->plot, in_db ? STEP_DB_FLOOR : 0) : 0,
                in_db ? STEP_DB_FLOOR : -INFINITY, &sample);
    if (!sample.count)
        return false;
    double tail = sheet->kind == SHEET_ENFACE ? ENFACE_QUANTILE : 0;
    double black = sheet->kind == SHEET_WATERFALL ? QUIET_QUANTILE : BLACK_QUANTILE;
    size_t ends = (size_t)(tail * (double)sample.count);

    if (region->extreme.kind == EXTREME_FURTHEST)
        *levels = about_centre(&sample, region->extreme.centre);
    else if (values->ratio && strcmp(values->ratio, "coherence") == 0)
        *levels = (struct contrast){0, fmax(sample.highest, 1)}; /* a band's sum may be more */
    else if (sheet->bins == 1 || values->is_list)
        *levels = around_all(&sample);
    else if (values->decoding || sheet->kind == SHEET_ENFACE)
        *levels = (struct contrast){sample.values[ends], sample.values[sample.count - 1 - ends]};
    else /* Halfway to the highest peak: one narrow tone stands out, and dims nothing much. */
        *levels = (struct contrast){quantile(&sample, black),
                                    (quantile(&sample, BRIGHT_QUANTILE) + sample.highest) / 2};
    return true;
}

/* From the weakest detection's threshold, so that it too stands out, to the strongest. */
static bool suggest_for_list(const struct sheet *sheet, bool in_db, struct contrast *levels)
{
    const struct latest_frame *latest = sheet->latest;
    const struct detection *list = sheet->data;

    if (!latest->frame.lines)
        return false;
    float ends[] = {list[latest->frame.lines - 1].threshold, list[0].level};

    if (in_db && meaning_is_linear(&latest->values, 0))
        shade_decibels(latest->values.scale, ends, COUNT_OF(ends));
    if (!isfinite(ends[1] - ends[0]))
        return false;
    *levels = (struct contrast){ends[0], ends[1]};
    return true;
}

bool shade_suggest(const struct sheet *sheet, const struct reduction *reduction,
                   const struct region *region, bool in_db, struct contrast *levels)
{
    bool is_phase = sheet->latest->values.scale == SCALE_PHASE;

    *levels = is_phase ? (struct contrast){-M_PI, M_PI} : (struct contrast){0, 1};
    if (is_phase)
        return true;
    if (sheet->kind == SHEET_LIST ? !suggest_for_list(sheet, in_db, levels)
                                  : !suggest_for_image(sheet, reduction, region, in_db, levels))
        return false;
    if (in_db)
        levels->black = fmax(levels->black, levels->white - DEEPEST_DB);
    if (levels->white <= levels->black)
        levels->white = levels->black + (in_db ? 1 : fmax(1, fabs(levels->black)));
    return true;
}

/* A cell with no number is as dark as the palette gets. */
void shade_image(const float *values, size_t count, struct contrast levels, struct extreme extreme,
                 uint8_t *shades)
{
    const struct encode_step encoder = {
        .low = (float)levels.black,
        .factor = (float)(UINT8_MAX / (levels.white - levels.black)),
        .top = UINT8_MAX,
    };
    float dark = extreme.kind == EXTREME_FURTHEST ? extreme.centre : -INFINITY;

    for (size_t i = 0; i < count; i++)
        shades[i] = (uint8_t)step_encode(&encoder, values[i] == -INFINITY ? dark : values[i]);
}
