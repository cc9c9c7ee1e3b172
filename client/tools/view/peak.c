/* Measures the highest peak in part of a line, on the bins and not on the screen's cells. */
#include "client/tools/view/peak.h"

#include "client/tools/view/meaning.h"
#include "common/recipe/compile.h"
#include "common/recipe/described.h"

#include <math.h>

#define DB_PER_DECADE 20 /* of magnitude */

float peak_value_at(const struct sheet *sheet, struct stretch line, uint32_t index)
{
    float value;

    line.first = index / sheet->grain;
    line.count = 1;
    sheet_read(sheet, line, &value);
    return value;
}

/* False for an input, which has no bins. `is_whole` says that all of the transform is kept. */
static bool starts_at_bin_0(const struct sheet *sheet, bool *is_whole)
{
    struct described *described = NULL;
    struct outline outline;
    struct error ignored;
    const char *key;
    bool found =
        described_read(sheet->latest->description, &described, &ignored) == 0 &&
        recipe_outline(&described->input, described->pipeline, &outline, &key, &ignored) == 0;

    described_free(described);
    *is_whole = false;
    if (!found)
        return false;
    if (sheet->latest->values.settings.pipeline.bypass.kind == TRANSFORM_NONE)
        return outline.shape.axis.first == 0;
    *is_whole = outline.shape.values == outline.fft_size;
    return outline.first_bin == 0;
}

/* How many bins from `from` on, towards `direction`, the line does not rise. At most `most`. */
static uint32_t fall(const struct sheet *sheet, struct stretch line, uint32_t from, int direction,
                     uint32_t most)
{
    uint32_t steps = 0;

    for (; steps < most; steps++, from += direction)
        if (!(peak_value_at(sheet, line, from + direction) <= peak_value_at(sheet, line, from)))
            break;
    return steps;
}

struct stretch peak_skip_offset(const struct sheet *sheet, struct stretch line)
{
    bool is_whole;
    uint32_t last = line.first + line.count - 1;

    if (!starts_at_bin_0(sheet, &is_whole))
        return line;
    /* A logarithmic axis begins at bin 1, and so does the offset in an integral, whose bin 0 is 0.
     */
    if (line.first <= 1 && line.count > 1) {
        uint32_t top = meaning_is_integral(sheet->latest->description);

        line.first =
            (uint32_t)max_u64(line.first, top + fall(sheet, line, top, 1, line.count / 2 - top));
        line.count = last + 1 - line.first;
    }
    /* The last bin of a full spectrum is the neighbour of its first. */
    if (is_whole && last == sheet->bins - 1 &&
        peak_value_at(sheet, line, last) <= peak_value_at(sheet, line, 0))
        line.count -= fall(sheet, line, last, -1, line.count / 2);
    return line;
}

/* NaN beyond the line's ends. */
static double magnitude_at(const struct sheet *sheet, struct stretch line, int64_t index)
{
    if (index < 0 || index >= sheet->bins)
        return NAN;
    double value = peak_value_at(sheet, line, (uint32_t)index);

    if (sheet->latest->values.scale == SCALE_DB)
        return pow(10, value / DB_PER_DECADE);
    return sheet->latest->values.scale == SCALE_POWER ? sqrt(value) : value;
}

/* How far from `top`, towards `direction`, the line falls through `level`. */
static double reach(const struct sheet *sheet, struct stretch line, int64_t top, int direction,
                    double level)
{
    double highest = magnitude_at(sheet, line, top);
    double inner = highest;

    for (int64_t steps = 1; inner > level && inner <= highest; steps++) {
        double outer = magnitude_at(sheet, line, top + direction * steps);

        if (outer <= level)
            return (double)steps - (level - outer) / (inner - outer);
        inner = outer;
    }
    return NAN;
}

static double width(const struct sheet *sheet, struct stretch line, int64_t top, double level)
{
    return reach(sheet, line, top, -1, level) + reach(sheet, line, top, 1, level);
}

/* The last bin from `top`, towards `direction`, that is just as high. */
static int64_t end_of_top(const struct sheet *sheet, struct stretch line, int64_t top,
                          int direction)
{
    double height = magnitude_at(sheet, line, top);

    while (magnitude_at(sheet, line, top + direction) == height)
        top += direction;
    return top;
}

static bool is_clamped(const struct values *values, float value)
{
    const struct span *range = &values->settings.pipeline.encode.range;
    double last_code = values->geometry.format.type == SAMPLE_U8 ? UINT8_MAX : UINT16_MAX;

    return !format_is_float(values->geometry.format) &&
           (value - range->low) / (range->high - range->low) * last_code > last_code - 0.5;
}

bool peak_find(const struct sheet *sheet, struct stretch within, struct peak *peak)
{
    int64_t top = -1;

    peak->value = -INFINITY;
    for (uint32_t index = within.first; index < within.first + within.count; index++) {
        float value = peak_value_at(sheet, within, index);

        if (value > peak->value) {
            peak->value = value;
            top = index;
        }
    }
    if (top < 0)
        return false;
    double height = magnitude_at(sheet, within, top);
    double left = log(magnitude_at(sheet, within, top - 1) / height);
    double right = log(magnitude_at(sheet, within, top + 1) / height);
    double offset = (left - right) / (2 * (left + right));
    int64_t first = end_of_top(sheet, within, top, -1);
    int64_t last = end_of_top(sheet, within, top, 1);

    peak->index = (double)(first + last) / 2;
    peak->clamped = is_clamped(&sheet->latest->values, peak->value);
    if (peak->clamped) {
        peak->half_power_width = peak->half_magnitude_width = NAN;
        return true;
    }
    if (first == last && left <= 0 && right <= 0 && isfinite(offset))
        peak->index += offset;
    /* From the bin's own height: beside a null, the parabola's is far too great. */
    peak->half_power_width = width(sheet, within, top, height * M_SQRT1_2);
    peak->half_magnitude_width = width(sheet, within, top, height / 2);
    return true;
}
