/* Makes a screen's image of a region of a frame, whose cells have the extremes of theirs. */
#pragma once

#include "client/tools/view/sheet.h"

struct region {
    uint32_t channel;
    struct cells lines;
    struct cells bins;      /* of the image */
    struct cells plot;      /* the same bins, cut for the traces */
    uint32_t line;          /* the one that is plotted */
    uint32_t held_lines;    /* the first so many cells of lines go into TRACE_HELD */
    struct extreme extreme; /* of the image */
};

enum trace {
    TRACE_HIGH, /* over all the region's lines */
    TRACE_LOW,  /* of an input, and of values that lie about a centre */
    TRACE_LINE_HIGH,
    TRACE_LINE_LOW,
    TRACE_Q_HIGH, /* of a complex input only */
    TRACE_Q_LOW,
    TRACE_HELD,
    TRACE_PHASE, /* of a complex result only, at each cell's highest bin. No level, and so the last
                  */
    TRACES,
};

/* A NaN is passed over. A cell with nothing else in it is infinite. */
struct reduction {
    float *image;  /* [lines.count][bins.count] */
    float *traces; /* [TRACES][plot.count], right after the image */
};

static inline float *trace_of(const struct reduction *reduction, const struct region *region,
                              enum trace trace)
{
    return reduction->traces + (size_t)trace * region->plot.count;
}

/* Release all of it with free() of its image. -ENOMEM, with no message. */
int reduce(const struct sheet *sheet, const struct region *region, struct reduction *reduction);

/* How many of an input's values, in all its channels, are on their format's extreme codes. */
struct clipping {
    uint64_t low;
    uint64_t high;
    uint64_t values; /* 0 where the stream has no such codes */
};

struct clipping reduce_clipping(const struct sheet *sheet);
