/* Measures the highest peak in part of a line, on the bins themselves and not the screen's cells.
 */
#include "client/tools/view/peak.h"

#include <math.h>

#define DB_PER_DECADE 20 /* of magnitude */

float peak_value_at(const struct glimpse *glimpse, struct stretch line, uint32_t index)
{
    float value;

    line.first = index;
    line.count = 1;
    values_read(&glimpse->values, glimpse->frame.data, line, &value);
    return value;
}

struct stretch peak_skip_offset(const struct glimpse *glimpse, struct stretch line)
{
    uint32_t end = line.count;

    if (line.first)
        return line;
    while (line.first < end / 2 &&
           peak_value_at(glimpse, line, line.first + 1) < peak_value_at(glimpse, line, line.first))
        line.first++;
    line.count = end - line.first;
    return line;
}

/* NaN beyond the line's ends. */
static double magnitude_at(const struct glimpse *glimpse, struct stretch line, int64_t index)
{
    if (index < 0 || index >= glimpse->values.geometry.samples)
        return NAN;
    double value = peak_value_at(glimpse, line, (uint32_t)index);

    if (glimpse->values.scale == SCALE_DB)
        return pow(10, value / DB_PER_DECADE);
    return glimpse->values.scale == SCALE_POWER ? sqrt(value) : value;
}

/* How far from `top`, towards `direction`, the line falls through `level`. */
static double reach(const struct glimpse *glimpse, struct stretch line, int64_t top, int direction,
                    double level)
{
    double highest = magnitude_at(glimpse, line, top);
    double inner = highest;

    for (int64_t steps = 1; inner > level && inner <= highest; steps++) {
        double outer = magnitude_at(glimpse, line, top + direction * steps);

        if (outer <= level)
            return (double)steps - (level - outer) / (inner - outer);
        inner = outer;
    }
    return NAN;
}

static double width(const struct glimpse *glimpse, struct stretch line, int64_t top, double level)
{
    return reach(glimpse, line, top, -1, level) + reach(glimpse, line, top, 1, level);
}

bool peak_find(const struct glimpse *glimpse, struct stretch within, struct peak *peak)
{
    int64_t top = -1;

    peak->value = -INFINITY;
    for (uint32_t index = within.first; index < within.first + within.count; index++) {
        float value = peak_value_at(glimpse, within, index);

        if (value > peak->value) {
            peak->value = value;
            top = index;
        }
    }
    if (top < 0)
        return false;
    double height = magnitude_at(glimpse, within, top);
    double left = log(magnitude_at(glimpse, within, top - 1) / height);
    double right = log(magnitude_at(glimpse, within, top + 1) / height);
    double offset = (left - right) / (2 * (left + right));

    peak->index = (double)top;
    if (left <= 0 && right <= 0 && isfinite(offset))
        peak->index += offset;
    /* From the bin's own height: beside a null, the parabola's is far too great. */
    peak->half_power_width = width(glimpse, within, top, height * M_SQRT1_2);
    peak->half_magnitude_width = width(glimpse, within, top, height / 2);
    return true;
}
