/* The colours of a plot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct colour {
    uint8_t red;
    uint8_t green;
    uint8_t blue;
};

#define COLOUR_PAPER ((struct colour){255, 255, 255})
#define COLOUR_INK ((struct colour){0, 0, 0})
#define COLOUR_GRID ((struct colour){225, 225, 225})

/* Shades from 0 to TOP_SHADE are levels. The eye tells no more apart, and files stay small. */
#define TOP_SHADE 127
#define SHADE_OF_NAN (TOP_SHADE + 1)
#define SHADES (TOP_SHADE + 2)

struct palette {
    struct colour colours[SHADES];
};

enum palette_kind {
    PALETTE_WARM,
    PALETTE_GREY,
    PALETTE_SIGNED, /* white at 0 */
};

void palette_init(struct palette *palette, enum palette_kind kind);

/* Of the curve with this index, which is under GRID_CURVES. */
struct colour curve_colour(unsigned index);
