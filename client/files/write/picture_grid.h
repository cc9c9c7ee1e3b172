/*
 * What sigpipe-plot draws. Its standard input is a file of this grid, which it maps, and then the
 * stream's description as JSON. Its argument is the container, and it prints the picture.
 */
#pragma once

#include "common/base/numbers.h"
#include "common/format/format.h"

#define GRID_CURVES 8 /* so many lines, or fewer, are drawn as curves */

enum picture_kind {
    PICTURE_LINES,   /* that follow each other */
    PICTURE_MAP,     /* lines are Doppler bins, and a plot has the maxima over frames */
    PICTURE_EN_FACE, /* bins are frames, and channels are each channel's bands */
};

/* How results are shown, as pixels or as a plot. */
struct picture_style {
    enum picture_kind kind;
    bool bins_upward;
    bool is_phase;   /* so a cell that merges values has one of them, and not the largest */
    bool is_signed;  /* so it has the one that is furthest from 0 */
    bool has_phases; /* values are complex: under each row of magnitudes is a row of their phases */
    bool hides_reference; /* a channel that is compared with itself has no panel */
    uint32_t reference;
};

/* Lines or bins, in cells of equal size. The last may not be full. */
struct grid_cells {
    uint64_t indices;
    uint64_t each;
    uint32_t count;
};

/* Of the values under one point of a curve. */
struct grid_point {
    float least;
    float most;
};

struct grid {
    uint64_t bytes;        /* with its values */
    enum sample_type type; /* of the results, whose codes the values are */
    uint32_t channels;     /* that are shown, and then as many for their phases. Each has a panel */
    uint32_t panel_columns;
    uint32_t panel_width; /* in pixels, of which no cell gets less than one */
    uint32_t panel_height;
    struct picture_style style;
    uint64_t frames;
    bool has_gaps; /* frames are missing between the lines */
    struct grid_cells lines;
    struct grid_cells bins;
    struct grid_cells points; /* the bins again, along a curve */

    /* Set by sigpipe-plot: the ends of the colour bar, or of the curves' axis. */
    double black;
    double white;

    /* The image, [panel_width][channels][bins.count], and then the curves. */
    float values[];
};

static inline bool grid_has_curves(const struct grid *grid)
{
    return grid->style.kind == PICTURE_LINES && grid->lines.indices <= GRID_CURVES;
}

/* The panels that are not the phases of others. */
static inline uint32_t grid_first_panels(const struct grid *grid)
{
    return grid->style.has_phases ? grid->channels / 2 : grid->channels;
}

static inline bool grid_is_phase(const struct grid *grid, uint32_t panel)
{
    return grid->style.is_phase || panel >= grid_first_panels(grid);
}

/* The channel of the results that a panel shows. */
static inline uint32_t grid_source(const struct grid *grid, uint32_t panel)
{
    uint32_t channel = panel < grid_first_panels(grid) ? panel : panel - grid_first_panels(grid);

    return channel + (grid->style.hides_reference && channel >= grid->style.reference);
}

static inline uint32_t grid_panel_rows(const struct grid *grid)
{
    return (uint32_t)divide_up(grid_first_panels(grid), grid->panel_columns) *
           (grid->style.has_phases ? 2 : 1);
}

static inline size_t grid_column_cells(const struct grid *grid)
{
    return (size_t)grid->channels * grid->bins.count;
}

/* The largest value in each cell of bins, or -INFINITY where none is a number. */
static inline float *grid_column(struct grid *grid, size_t column, uint32_t channel)
{
    return grid->values + column * grid_column_cells(grid) + (size_t)channel * grid->bins.count;
}

/* Likewise, a point with no number has -INFINITY as its `most`. */
static inline struct grid_point *grid_curve(struct grid *grid, size_t line, uint32_t channel)
{
    return (struct grid_point *)grid_column(grid, grid->panel_width, 0) +
           (line * grid->channels + channel) * grid->points.count;
}
