/* Reduces a region of a frame to a screen's cells by extremes, losing no peak. */
#include "client/tools/view/reduce.h"

#include "client/tools/view/meaning.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CLIPPING_BATCH 4096

/* Each has a float for every value of the region. */
struct scratch {
    size_t count;
    float *line;
    float *cell; /* the extremes of the lines of one cell */
    float *high;
    float *low;
};

static void read_line(const struct sheet *sheet, const struct region *region, uint32_t line,
                      uint32_t part, float *out)
{
    sheet_read(sheet,
               (struct stretch){line, region->channel, part, region->bins.first / sheet->grain,
                                cells_values(&region->bins, sheet->grain)},
               out);
}

static void scan_cell(const struct sheet *sheet, const struct region *region, uint32_t cell,
                      const struct scratch *scratch)
{
    bool is_centred = region->extreme.kind == EXTREME_FURTHEST;

    extreme_clear(region->extreme, scratch->cell, scratch->count);
    for (uint32_t line = cells_start(&region->lines, cell);
         line < cells_start(&region->lines, cell + 1); line++)
        for (uint32_t part = 0; part < values_parts(&sheet->latest->values); part++) {
            read_line(sheet, region, line, part, scratch->line);
            extreme_join(region->extreme, scratch->cell, scratch->line, scratch->count);
            if (is_centred)
                extreme_join(HIGHEST, scratch->high, scratch->line, scratch->count);
            if (is_centred || sheet->latest->values.decoding)
                extreme_join(LOWEST, scratch->low, scratch->line, scratch->count);
        }
    extreme_join(HIGHEST, scratch->high, scratch->cell, scratch->count);
}

static void fill_image(const struct sheet *sheet, const struct region *region,
                       const struct scratch *scratch, const struct reduction *reduction)
{
    const struct cells *plot = &region->plot;

    extreme_clear(HIGHEST, scratch->high, scratch->count);
    extreme_clear(LOWEST, scratch->low, scratch->count);
    extreme_clear(HIGHEST, trace_of(reduction, region, TRACE_HELD), plot->count);
    for (uint32_t cell = 0; cell < region->lines.count; cell++) {
        scan_cell(sheet, region, cell, scratch);
        extreme_pool(region->extreme, scratch->cell, sheet->grain, &region->bins,
                     reduction->image + (size_t)cell * region->bins.count);
        if (cell + 1 == region->held_lines)
            extreme_pool(HIGHEST, scratch->high, sheet->grain, plot,
                         trace_of(reduction, region, TRACE_HELD));
    }
    extreme_pool(HIGHEST, scratch->high, sheet->grain, plot,
                 trace_of(reduction, region, TRACE_HIGH));
    extreme_pool(LOWEST, scratch->low, sheet->grain, plot, trace_of(reduction, region, TRACE_LOW));
}

static void fill_line(const struct sheet *sheet, const struct region *region,
                      const struct scratch *scratch, const struct reduction *reduction)
{
    const struct values *values = &sheet->latest->values;
    const struct cells *plot = &region->plot;
    bool is_phase = region->extreme.kind == EXTREME_FIRST;

    for (uint32_t part = 0; part < values_parts(values); part++) {
        float *pair = trace_of(reduction, region, part ? TRACE_Q_HIGH : TRACE_LINE_HIGH);

        read_line(sheet, region, region->line, part, scratch->line);
        extreme_pool(is_phase ? region->extreme : HIGHEST, scratch->line, sheet->grain, plot, pair);
        extreme_pool(LOWEST, scratch->line, sheet->grain, plot, pair + plot->count);
    }
    if (sheet->kind == SHEET_FRAME && meaning_has_phase(values)) {
        read_line(sheet, region, region->line, 1, scratch->cell);
        extreme_pick(scratch->line, scratch->cell, plot, trace_of(reduction, region, TRACE_PHASE));
    }
}

int reduce(const struct sheet *sheet, const struct region *region, struct reduction *reduction)
{
    size_t count = cells_values(&region->bins, sheet->grain);
    size_t cells = (size_t)region->lines.count * region->bins.count;
    size_t points = (size_t)TRACES * region->plot.count;
    float *image = malloc((cells + points + 4 * count) * sizeof(float));

    if (!image)
        return -ENOMEM;
    float *room = image + cells + points;
    const struct scratch scratch = {count, room, room + count, room + 2 * count, room + 3 * count};

    *reduction = (struct reduction){image, memset(image + cells, 0, points * sizeof(float))};
    fill_image(sheet, region, &scratch, reduction);
    fill_line(sheet, region, &scratch, reduction);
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
