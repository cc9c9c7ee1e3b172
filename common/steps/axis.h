/* Where the bins, lines or channels of a result lie. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LARGEST_POSITION 1e19
#define ON_AN_EDGE                                                                                 \
    1e-9 /* bins: a position this near to a bin or its edge is there but for rounding */

/*
 * Index i lies at first + i * step, or from a `wrap_index` that is not 0 on, at
 * wrap_first + (i - wrap_index) * step. Bands have `edges` or `thirds` instead.
 */
struct axis {
    const char *unit; /* NULL: there is no such axis */
    double first;
    double step;
    uint32_t wrap_index;
    double wrap_first;
    const double *edges; /* low and high of each, in the settings' memory */
    uint32_t thirds;     /* of an octave, in each band */
    int32_t first_third; /* the first band's centre, in thirds of an octave from 1 kHz */
};

static inline bool axis_has_bands(const struct axis *axis)
{
    return axis->edges || axis->thirds;
}

bool axis_is_in(const struct axis *axis, const char *unit);

/* Of a bin, or of a band's centre. */
double axis_position(const struct axis *axis, uint32_t index);

/* Where a band begins (0) or ends (1). */
double axis_edge(const struct axis *axis, uint32_t band, uint32_t end);

/* That of `count` indices from `start` on. */
struct axis axis_slice(struct axis axis, uint32_t start, uint32_t count);

/* Moves the axis of a transform's bins to where fftshift puts them. */
struct axis axis_centred(struct axis axis, uint32_t size);
