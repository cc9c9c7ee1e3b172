/* What the CPU back end prepares for a frame stage, and the memory in which a worker runs it. */
#pragma once

#include "common/recipe/recipe.h"
#include "daemon/engine/cpu/across.h"
#include "daemon/engine/cpu/band_sums.h"

/* So many lines' products are summed in float32, which is off by 1e-6 of a power at worst. */
#define PRODUCT_STRETCH_LINES 32
#define STRETCH_SUMS 3 /* of a bin: its power, and its product with the reference */

/* What is done with each channel's spectrum while it is in cache, so that no line is stored. */
enum frame_shortcut {
    SHORTCUT_NONE,
    SHORTCUT_RUNS,     /* the line stage's own `average` */
    SHORTCUT_PRODUCTS, /* loops_stretch.c */
    SHORTCUT_BANDS,    /* loops_band_sums.c */
};

/* A line is its channels' bins, one channel after another: complex, or roots of the power. */
struct frame_plan {
    const struct recipe *recipe; /* the whole one; NULL without a frame stage */
    struct recipe *line_stage;
    bool keeps_phase;       /* lines stay complex up to `average` or `scale` */
    bool map_is_complex;    /* the map is what line_fft makes of a frame */
    bool map_is_combined;   /* line_fft does `combine` too */
    bool searches_map;      /* no step stands between the map and `detect` */
    uint32_t wide_channels; /* after channel_fft */
    uint32_t tile_lines;    /* each frame of a group gives so many result lines in its turn */
    /* Floats from one line to the next. */
    size_t spectra_pitch;
    size_t map_pitch;
    size_t searched_pitch;
    struct across across_lines;
    struct across across_channels;

    enum frame_shortcut shortcut;
    size_t stretch_bins; /* what a channel's bins take, in the order of their sums */
    void *memory;        /* holds the shortcut's tables */
    double *power_gains; /* of each kept bin, for `normalize` and `weighting` */
    struct band_sums band_sums;
};

/* The planes of struct repeat_state. */
struct repeat_planes {
    float *total;
    float *other;
    float *unit;
};

/* In the order of the steps. An array is NULL where no step needs it. */
struct frame_space {
    float *spectra;     /* a line; with line_fft, a frame's lines of a group of channels */
    float *weights;     /* of a short frame */
    float *rows;        /* of both transforms */
    double *map_powers; /* of the channels so far, for one vector of bins after another */
    float *map;
    float *wide[2];        /* two lines after channel_fft */
    struct scan_tap *taps; /* of a short frame */
    float *evened;
    float *combined;
    float *stretch;               /* sums for each channel */
    bool *has_signal;             /* in that stretch */
    float *reference;             /* its bins in one line */
    float *ordered;               /* one sum of one channel */
    double *banded;               /* a line after `bands` */
    double *run;                  /* an accumulator */
    struct repeat_planes repeats; /* of a tile */
    float *roots;                 /* a line on its way to `repeats`, or from it */
    float *searched;              /* a line, or all of them where `detect` looks across lines */
};

/* For a recipe with a frame stage. False for want of memory. */
bool frame_plan_make(struct frame_plan *plan, const struct recipe *recipe, uint32_t lanes);
void frame_plan_free(struct frame_plan *plan);

/* How many channels go through the line stage together. */
uint32_t frame_plan_group(const struct frame_plan *plan);
void frame_space_lay_out(const struct frame_plan *plan, uint32_t lanes, struct frame_space *space,
                         struct block *block);
