/* Makes a screen's image of a region of a frame: cells by their extremes, and then shades. */
#pragma once

#include "client/tools/view/sheet.h"

/* Indices cut into `count` cells of `each`. Only the last cell may have fewer. */
struct cells {
    uint32_t first;
    uint32_t indices;
    uint32_t each;
    uint32_t count;
};

/* At most `pixels` cells for indices `first` to `end` - 1, moved to within `total`. */
struct cells cells_cut(uint32_t first, uint32_t end, uint32_t total, uint32_t pixels);

struct region {
    uint32_t channel;
    struct cells lines;
    struct cells bins; /* of the image */
    struct cells plot; /* the same bins, cut for the traces */
    uint32_t line;     /* the one that is plotted */
};

enum trace {
    TRACE_HIGH, /* over all the region's lines */
    TRACE_LOW,  /* of an input only */
    TRACE_LINE_HIGH,
    TRACE_LINE_LOW,
    TRACE_Q_HIGH, /* of a complex input only */
    TRACE_Q_LOW,
    TRACES,
};

/* A NaN is passed over. A cell with nothing else in it is infinite. */
struct reduction {
    float *image;  /* [lines.count][bins.count] */
    float *traces; /* [TRACES][plot.count], right after the image */
};

/* Release all of it with free() of its image. -ENOMEM, with no message. */
int reduce(const struct sheet *sheet, const struct region *region, struct reduction *reduction);

/* How many of an input's values, in all its channels, are on their format's extreme codes. */
struct clipping {
    uint64_t low;
    uint64_t high;
    uint64_t values; /* 0 where the stream has no such codes */
};

struct clipping reduce_clipping(const struct sheet *sheet);

struct contrast {
    double black;
    double white; /* above black */
};

/* In place, from magnitudes or powers. */
void shade_decibels(enum scale scale, float *values, size_t count);

/* The levels that suit this picture. */
struct contrast shade_suggest(const struct sheet *sheet, const struct reduction *reduction,
                              const struct region *region, bool in_db);

void shade_image(const float *values, size_t count, struct contrast levels, uint8_t *shades);
