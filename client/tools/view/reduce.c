/* Reduces a region of a frame to a screen's cells by extremes, losing no peak, and shades them. */
#include "client/tools/view/reduce.h"

#include "common/contract/list.h"
#include "common/recipe/recipe.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CLIPPING_BATCH 4096

#define SAMPLE_SIZE 2048
#define BLACK_QUANTILE 0.3 /* noise, as a rule */
#define BRIGHT_QUANTILE 0.998
#define ENFACE_QUANTILE 0.02 /* at either end: all of such an image is signal */
#define DEEPEST_DB 100.0     /* or digital silence would take up the whole scale */
#define GOLDEN_RATIO 0.6180339887498949

/* Cells are of one size, since the maximum of more noise is brighter and would show as stripes. */
struct cells cells_cut(uint32_t first, uint32_t end, uint32_t total, uint32_t pixels)
{
    struct cells cells = {.first = (uint32_t)min_u64(first, total - 1)};

    cells.indices = (uint32_t)clamp_u64(end, cells.first + 1, total) - cells.first;
    cells.each = (uint32_t)divide_up(cells.indices, max_u64(pixels, 1));
    cells.count = (uint32_t)divide_up(cells.indices, cells.each);
    return cells;
}

enum extreme {
    HIGHEST,
    LOWEST,
};

SHARED_INLINE float further(enum extreme extreme, float so_far, float value)
{
    if (extreme == HIGHEST)
        return value > so_far ? value : so_far;
    return value < so_far ? value : so_far;
}

SHARED_INLINE float nothing_yet(enum extreme extreme)
{
    return extreme == HIGHEST ? -INFINITY : INFINITY;
}

static void clear(enum extreme extreme, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = nothing_yet(extreme);
}

SHARED_INLINE void join(enum extreme extreme, float *restrict so_far, const float *restrict values,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        so_far[i] = further(extreme, so_far[i], values[i]);
}

SHARED_INLINE void pool(enum extreme extreme, const float *restrict values, struct cells cells,
                        float *restrict out)
{
    for (size_t cell = 0, i = 0; cell < cells.count; cell++) {
        size_t end = min_u64(i + cells.each, cells.indices);
        float found = nothing_yet(extreme);

        for (; i < end; i++)
            found = further(extreme, found, values[i]);
        out[cell] = found;
    }
}

/* Each has a float for every bin of the region. */
struct scratch {
    float *line;
    float *cell; /* the highest in the lines of one cell */
    float *high;
    float *low;
};

static void read_line(const struct sheet *sheet, const struct region *region, uint32_t line,
                      uint32_t part, float *out)
{
    sheet_read(
        sheet,
        (struct stretch){line, region->channel, part, region->bins.first, region->bins.indices},
        out);
}

static void scan_cell(const struct sheet *sheet, const struct region *region, uint32_t cell,
                      const struct scratch *scratch)
{
    const struct cells *lines = &region->lines;
    uint64_t end = min_u64(((uint64_t)cell + 1) * lines->each, lines->indices);
    size_t bins = region->bins.indices;

    clear(HIGHEST, scratch->cell, bins);
    for (uint32_t line = cell * lines->each; line < end; line++)
        for (uint32_t part = 0; part < values_parts(&sheet->latest->values); part++) {
            read_line(sheet, region, lines->first + line, part, scratch->line);
            join(HIGHEST, scratch->cell, scratch->line, bins);
            if (sheet->latest->values.decoding)
                join(LOWEST, scratch->low, scratch->line, bins);
        }
    join(HIGHEST, scratch->high, scratch->cell, bins);
}

static void fill(const struct sheet *sheet, const struct region *region,
                 const struct scratch *scratch, const struct reduction *reduction)
{
    size_t points = region->plot.count;

    clear(HIGHEST, scratch->high, region->bins.indices);
    clear(LOWEST, scratch->low, region->bins.indices);
    for (uint32_t cell = 0; cell < region->lines.count; cell++) {
        scan_cell(sheet, region, cell, scratch);
        pool(HIGHEST, scratch->cell, region->bins,
             reduction->image + (size_t)cell * region->bins.count);
    }
    pool(HIGHEST, scratch->high, region->plot, reduction->traces + TRACE_HIGH * points);
    pool(LOWEST, scratch->low, region->plot, reduction->traces + TRACE_LOW * points);
    for (uint32_t part = 0; part < values_parts(&sheet->latest->values); part++) {
        float *pair = reduction->traces + (part ? TRACE_Q_HIGH : TRACE_LINE_HIGH) * points;

        read_line(sheet, region, region->line, part, scratch->line);
        pool(HIGHEST, scratch->line, region->plot, pair);
        pool(LOWEST, scratch->line, region->plot, pair + points);
    }
}

/* The extremes of phases mean nothing, so a cell has the first of its own. */
static void pick(const struct sheet *sheet, const struct region *region, uint32_t line,
                 struct cells cells, float *scratch, float *out)
{
    read_line(sheet, region, line, 0, scratch);
    for (size_t cell = 0; cell < cells.count; cell++)
        out[cell] = further(HIGHEST, -INFINITY, scratch[cell * cells.each]);
}

static void fill_phases(const struct sheet *sheet, const struct region *region,
                        const struct scratch *scratch, const struct reduction *reduction)
{
    for (uint32_t cell = 0; cell < region->lines.count; cell++)
        pick(sheet, region, region->lines.first + cell * region->lines.each, region->bins,
             scratch->line, reduction->image + (size_t)cell * region->bins.count);
    for (size_t trace = 0; trace <= TRACE_LINE_LOW; trace++)
        pick(sheet, region, region->line, region->plot, scratch->line,
             reduction->traces + trace * region->plot.count);
}

int reduce(const struct sheet *sheet, const struct region *region, struct reduction *reduction)
{
    size_t bins = region->bins.indices;
    size_t cells = (size_t)region->lines.count * region->bins.count;
    size_t points = (size_t)TRACES * region->plot.count;
    float *image = malloc((cells + points + 4 * bins) * sizeof(float));

    if (!image)
        return -ENOMEM;
    float *room = image + cells + points;

    *reduction = (struct reduction){image, memset(image + cells, 0, points * sizeof(float))};
    (sheet->latest->values.scale == SCALE_PHASE ? fill_phases : fill)(
        sheet, region, &(struct scratch){room, room + bins, room + 2 * bins, room + 3 * bins},
        reduction);
    return 0;
}

static void count_clipped(const struct sheet *sheet, struct stretch stretch,
                          const struct rails *rails, struct clipping *clipping)
{
    uint32_t samples = sheet->bins;
    float low = (float)(rails->low + rails->step / 2);
    float high = (float)(rails->high - rails->step / 2);
    float batch[CLIPPING_BATCH];

    for (; stretch.first < samples; stretch.first += stretch.count) {
        uint32_t on_low = 0;
        uint32_t on_high = 0;

        stretch.count = (uint32_t)min_u64(samples - stretch.first, CLIPPING_BATCH);
        sheet_read(sheet, stretch, batch);
        for (uint32_t i = 0; i < stretch.count; i++) {
            on_low += batch[i] <= low;
            on_high += batch[i] >= high;
        }
        clipping->low += on_low;
        clipping->high += on_high;
    }
    clipping->values += samples;
}

struct clipping reduce_clipping(const struct sheet *sheet)
{
    struct clipping clipping = {0};
    struct rails rails;

    for (uint32_t channel = 0; channel < sheet->channels; channel++) {
        if (!values_rails(&sheet->latest->values, channel, &rails))
            continue;
        for (uint32_t line = 0; line < sheet->lines; line++)
            for (uint32_t part = 0; part < values_parts(&sheet->latest->values); part++)
                count_clipped(sheet,
                              (struct stretch){.line = line, .channel = channel, .part = part},
                              &rails, &clipping);
    }
    return clipping;
}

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

/* The bins over which the spectrum falls from its start: the signal's offset, and no signal. */
static uint32_t offset_bins(const float *high, const struct cells *plot)
{
    uint32_t cell = 0;

    while (!plot->first && cell < plot->count / 2 && high[cell + 1] < high[cell])
        cell++;
    return cell * plot->each;
}

/* Steps of the golden ratio fall evenly on an image of any width. Returns how many are finite. */
static size_t sample_sorted(const float *image, const struct region *region, size_t first_cell,
                            float sample[SAMPLE_SIZE])
{
    size_t cells = region->bins.count;
    size_t kept = 0;

    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        size_t line = i * region->lines.count / SAMPLE_SIZE;
        size_t cell = (size_t)(fmod((double)i * GOLDEN_RATIO, 1) * (double)cells);
        float value = image[line * cells + cell];

        if (cell >= first_cell && isfinite(value))
            sample[kept++] = value;
    }
    qsort(sample, kept, sizeof *sample, compare);
    return kept;
}

static double highest(const float *values, size_t first, size_t count, double so_far)
{
    for (size_t i = first; i < count; i++)
        if (isfinite(values[i]) && values[i] > so_far)
            so_far = values[i];
    return so_far;
}

static struct contrast suggest_for_image(const struct sheet *sheet,
                                         const struct reduction *reduction,
                                         const struct region *region)
{
    const struct cells *plot = &region->plot;
    const float *high = reduction->traces + (size_t)TRACE_HIGH * plot->count;
    uint32_t skipped = sheet_has_spectra(sheet) ? offset_bins(high, plot) : 0;
    float sample[SAMPLE_SIZE];
    size_t kept =
        sample_sorted(reduction->image, region, divide_up(skipped, region->bins.each), sample);
    size_t tail = sheet->kind == SHEET_ENFACE ? (size_t)(ENFACE_QUANTILE * (double)kept) : 0;

    if (!kept)
        return (struct contrast){0, 1};
    if (sheet->latest->values.decoding || sheet->kind == SHEET_ENFACE)
        return (struct contrast){sample[tail], sample[kept - 1 - tail]};
    double bright = sample[(size_t)(BRIGHT_QUANTILE * (double)kept)];

    /* Halfway to the highest peak: one narrow tone stands out, and dims nothing much. */
    return (struct contrast){sample[(size_t)(BLACK_QUANTILE * (double)kept)],
                             (bright + highest(high, skipped / plot->each, plot->count, bright)) /
                                 2};
}

/* From the weakest detection's threshold, so that it too stands out, to the strongest. */
static struct contrast suggest_for_list(const struct sheet *sheet, bool in_db)
{
    const struct latest_frame *latest = sheet->latest;
    const struct detection *list = sheet->data;

    if (!latest->frame.lines)
        return (struct contrast){0, 1};
    float ends[] = {list[latest->frame.lines - 1].threshold, list[0].level};

    if (in_db && values_are_linear(&latest->values))
        shade_decibels(latest->values.scale, ends, COUNT_OF(ends));
    return isfinite(ends[1] - ends[0]) ? (struct contrast){ends[0], ends[1]}
                                       : (struct contrast){0, 1};
}

struct contrast shade_suggest(const struct sheet *sheet, const struct reduction *reduction,
                              const struct region *region, bool in_db)
{
    if (sheet->latest->values.scale == SCALE_PHASE)
        return (struct contrast){-M_PI, M_PI};
    struct contrast levels = sheet->kind == SHEET_LIST
                                 ? suggest_for_list(sheet, in_db)
                                 : suggest_for_image(sheet, reduction, region);

    if (in_db)
        levels.black = fmax(levels.black, levels.white - DEEPEST_DB);
    if (levels.white <= levels.black)
        levels.white = levels.black + (in_db ? 1 : fmax(1, fabs(levels.black)));
    return levels;
}

void shade_image(const float *values, size_t count, struct contrast levels, uint8_t *shades)
{
    const struct encode_step encoder = {
        .low = (float)levels.black,
        .factor = (float)(UINT8_MAX / (levels.white - levels.black)),
        .top = UINT8_MAX,
    };

    for (size_t i = 0; i < count; i++)
        shades[i] = (uint8_t)step_encode(&encoder, values[i]);
}
