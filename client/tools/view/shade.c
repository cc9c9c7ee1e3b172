/* Turns a reduction's values into decibels, and into the 256 shades of the colour map. */
#include "client/tools/view/shade.h"

#include "common/recipe/recipe.h"

#include <float.h>
#include <stdlib.h>

#define SAMPLE_SIZE 2048
#define BLACK_QUANTILE 0.3 /* noise, as a rule */
#define BRIGHT_QUANTILE 0.998
#define DEEPEST_DB 100.0 /* or digital silence would take up the whole scale */
#define GOLDEN_RATIO 0.6180339887498949

void shade_decibels(enum scale scale, float *values, size_t count)
{
    float per_bit = (float)STEP_DB_PER_BIT * (scale == SCALE_POWER ? 1.0F : 2.0F);

    for (size_t i = 0; i < count; i++) {
        float value = values[i];
        float db = step_floor_db(per_bit * step_log2(value), value < FLT_MIN);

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

struct contrast shade_suggest(const struct reduction *reduction, const struct region *region,
                              bool is_input, bool in_db)
{
    const struct cells *plot = &region->plot;
    const float *high = reduction->traces + (size_t)TRACE_HIGH * plot->count;
    uint32_t skipped = is_input ? 0 : offset_bins(high, plot);
    float sample[SAMPLE_SIZE];
    size_t kept =
        sample_sorted(reduction->image, region, divide_up(skipped, region->bins.each), sample);

    if (!kept)
        return (struct contrast){0, 1};
    struct contrast levels = {sample[0], sample[kept - 1]};

    if (!is_input) {
        double bright = sample[(size_t)(BRIGHT_QUANTILE * (double)kept)];

        /* Halfway to the highest peak: one narrow tone stands out, and dims nothing much. */
        levels.white = (bright + highest(high, skipped / plot->each, plot->count, bright)) / 2;
        levels.black = sample[(size_t)(BLACK_QUANTILE * (double)kept)];
    }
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
