/* Where the bins, lines or channels of a result lie. */
#include "common/steps/axis.h"

#include <math.h>
#include <string.h>

#define BAND_ORIGIN_HZ 1000
#define THIRDS_IN_DECADE 10

bool axis_is_in(const struct axis *axis, const char *unit)
{
    return strcmp(axis->unit, unit) == 0;
}

static double hz_of_band(const struct axis *axis, double band)
{
    return BAND_ORIGIN_HZ * pow(10, (axis->first_third + band * axis->thirds) / THIRDS_IN_DECADE);
}

double axis_edge(const struct axis *axis, uint32_t band, uint32_t end)
{
    return axis->edges ? axis->edges[2 * band + end] : hz_of_band(axis, band + end - 0.5);
}

double axis_position(const struct axis *axis, uint32_t index)
{
    if (axis->thirds)
        return hz_of_band(axis, index);
    /* Bins A to B-1 have their middle half a bin before that of A and B. */
    if (axis->edges)
        return (axis_edge(axis, index, 0) + axis_edge(axis, index, 1) - axis_is_in(axis, "bin")) /
               2;
    if (axis->wrap_index && index >= axis->wrap_index)
        return axis->wrap_first + (index - axis->wrap_index) * axis->step;
    return axis->first + index * axis->step;
}

struct axis axis_slice(struct axis axis, uint32_t start, uint32_t count)
{
    if (axis_has_bands(&axis)) {
        axis.edges = axis.edges ? axis.edges + 2 * (size_t)start : NULL;
        axis.first_third += (int32_t)(start * axis.thirds);
        return axis;
    }

    bool wraps = start < axis.wrap_index && start + count > axis.wrap_index;

    axis.first = axis_position(&axis, start);
    axis.wrap_index = wraps ? axis.wrap_index - start : 0;
    axis.wrap_first = wraps ? axis.wrap_first : 0;
    return axis;
}

struct axis axis_centred(struct axis axis, uint32_t size)
{
    axis.first -= floor(size / 2.0) * axis.step;
    return axis;
}
