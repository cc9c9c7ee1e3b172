/* Puts a scanner's lines in their places: turns its backward sweeps, and evens out a resonant one.
 */
#pragma once

#include "common/steps/scale.h"

enum flip {
    FLIP_NONE,
    FLIP_ODD,
    FLIP_EVEN,
};

enum sweep {
    SCAN_LINEAR,
    SCAN_SINUSOID,
};

struct scan_settings {
    enum flip flip;
    enum sweep kind;
};

/* A line of an evened frame lies between two of the frame after its flip, which may be the same. */
struct scan_tap {
    uint32_t before;
    uint32_t after;
    float before_weight; /* of magnitudes: the roots of those of the power */
    float after_weight;
};

struct scan_step {
    enum flip flip;
    enum sweep kind;
    recipe_table taps; /* struct scan_tap[kept.lines], for a whole frame under SCAN_SINUSOID */
};

STEP_DECLARE(scan);

/* The taps of a frame of any number of kept lines. */
void scan_taps(uint32_t lines, struct scan_tap *taps);

/* Whether a frame's kept lines are reversed. */
SHARED_INLINE bool scan_flips(enum flip flip, bool is_odd)
{
    return flip == (is_odd ? FLIP_ODD : FLIP_EVEN);
}

SHARED_INLINE float scan_between(const struct scan_tap *tap, float before, float after)
{
    return step_magnitude(tap->before_weight * before, tap->after_weight * after);
}
