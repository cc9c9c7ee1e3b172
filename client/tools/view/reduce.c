/* Reduces a region of a frame to the cells of a screen, by extremes, so that no peak is lost. */
#include "client/tools/view/reduce.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define CLIPPING_BATCH 4096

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

static void read_line(const struct latest_frame *latest, const struct region *region, uint32_t line,
                      uint32_t part, float *out)
{
    values_read(
        &latest->values, latest->frame.data,
        (struct stretch){line, region->channel, part, region->bins.first, region->bins.indices},
        out);
}

static void scan_cell(const struct latest_frame *latest, const struct region *region, uint32_t cell,
                      const struct scratch *scratch)
{
    const struct cells *lines = &region->lines;
    uint64_t end = min_u64(((uint64_t)cell + 1) * lines->each, lines->indices);
    size_t bins = region->bins.indices;

    clear(HIGHEST, scratch->cell, bins);
    for (uint32_t line = cell * lines->each; line < end; line++)
        for (uint32_t part = 0; part < values_parts(&latest->values); part++) {
            read_line(latest, region, lines->first + line, part, scratch->line);
            join(HIGHEST, scratch->cell, scratch->line, bins);
            if (latest->values.decoding)
                join(LOWEST, scratch->low, scratch->line, bins);
        }
    join(HIGHEST, scratch->high, scratch->cell, bins);
}

static void fill(const struct latest_frame *latest, const struct region *region,
                 const struct scratch *scratch, const struct reduction *reduction)
{
    size_t points = region->plot.count;

    clear(HIGHEST, scratch->high, region->bins.indices);
    clear(LOWEST, scratch->low, region->bins.indices);
    for (uint32_t cell = 0; cell < region->lines.count; cell++) {
        scan_cell(latest, region, cell, scratch);
        pool(HIGHEST, scratch->cell, region->bins,
             reduction->image + (size_t)cell * region->bins.count);
    }
    pool(HIGHEST, scratch->high, region->plot, reduction->traces + TRACE_HIGH * points);
    pool(LOWEST, scratch->low, region->plot, reduction->traces + TRACE_LOW * points);
    for (uint32_t part = 0; part < values_parts(&latest->values); part++) {
        float *pair = reduction->traces + (part ? TRACE_Q_HIGH : TRACE_LINE_HIGH) * points;

        read_line(latest, region, region->line, part, scratch->line);
        pool(HIGHEST, scratch->line, region->plot, pair);
        pool(LOWEST, scratch->line, region->plot, pair + points);
    }
}

int reduce(const struct latest_frame *latest, const struct region *region,
           struct reduction *reduction)
{
    size_t bins = region->bins.indices;
    float *room = malloc(4 * bins * sizeof(float));

    reduction->image = malloc((size_t)region->lines.count * region->bins.count * sizeof(float));
    reduction->traces = calloc((size_t)TRACES * region->plot.count, sizeof(float));
    int result = room && reduction->image && reduction->traces ? 0 : -ENOMEM;

    if (result == 0)
        fill(latest, region, &(struct scratch){room, room + bins, room + 2 * bins, room + 3 * bins},
             reduction);
    free(room);
    return result;
}

void reduction_free(struct reduction *reduction)
{
    free(reduction->image);
    free(reduction->traces);
}

static void count_clipped(const struct latest_frame *latest, struct stretch stretch,
                          const struct rails *rails, struct clipping *clipping)
{
    uint32_t samples = latest->values.geometry.samples;
    float low = (float)(rails->low + rails->step / 2);
    float high = (float)(rails->high - rails->step / 2);
    float batch[CLIPPING_BATCH];

    for (; stretch.first < samples; stretch.first += stretch.count) {
        uint32_t on_low = 0;
        uint32_t on_high = 0;

        stretch.count = (uint32_t)min_u64(samples - stretch.first, CLIPPING_BATCH);
        values_read(&latest->values, latest->frame.data, stretch, batch);
        for (uint32_t i = 0; i < stretch.count; i++) {
            on_low += batch[i] <= low;
            on_high += batch[i] >= high;
        }
        clipping->low += on_low;
        clipping->high += on_high;
    }
    clipping->values += samples;
}

struct clipping reduce_clipping(const struct latest_frame *latest)
{
    struct clipping clipping = {0};
    struct rails rails;

    for (uint32_t channel = 0; channel < latest->values.geometry.channels; channel++) {
        if (!values_rails(&latest->values, channel, &rails))
            continue;
        for (uint32_t line = 0; line < latest->frame.lines; line++)
            for (uint32_t part = 0; part < values_parts(&latest->values); part++)
                count_clipped(latest,
                              (struct stretch){.line = line, .channel = channel, .part = part},
                              &rails, &clipping);
    }
    return clipping;
}
