/* What the CPU back end prepares for a recipe: tables, a transform, and the workers' memory. */
#pragma once

#include "common/recipe/backend.h"
#include "common/recipe/recipe.h"
#include "daemon/engine/cpu/variant.h"

#include <fftw3.h>
#include <pthread.h>

/* Floats before and after every array below that a vector may read, and spoil. */
#define ARRAY_MARGIN 64
#define CACHE_LINE 64
#define MAX_BIN_SPANS 3
#define SCATTERED INT32_MIN
/* So many taps of a vector of resampled values are picked from one load of the samples. */
#define TAPS_PER_LOAD(lanes) ((lanes) / 4)

struct backend {
    const struct variant *variant;
    uint32_t workers;
    uint64_t plan_memory; /* what the workspaces of one plan may take together */
};

/* Complex values, with each part in an array of its own. */
struct planes {
    float *re;
    float *im;
};

/* The memory for one line of one channel on its way through the chain. */
struct workspace {
    void *block;
    pthread_mutex_t lock; /* contended only where a plan has fewer workspaces than workers */

    void *codes;             /* a channel's codes, unpacked and side by side */
    uint64_t *cells;         /* four packed codes in each */
    float *samples;          /* x; I and Q in turn. The same as `signal` where no step resizes it */
    double *sample_sums;     /* for highpass and frame-mean */
    float *frame_mean;       /* like `samples` */
    struct planes split;     /* complex x, to be resampled */
    struct planes resampled; /* `im` only for complex x */
    float *signal;           /* the transform's input, with its zeros */
    float *transformed;      /* its output */
    struct planes bins;      /* those kept */
    struct planes pattern;   /* this frame's fixed pattern */
    double *pattern_sums; /* an accumulator, and after it the least variance of the runs so far */
    double *run_sums;     /* zeros between parts */
};

/* Kept bins that are neighbours in the transform's output too. */
struct bin_span {
    uint32_t bin;
    uint32_t from;
    uint32_t count;
};

struct backend_plan {
    const struct recipe *recipe;
    const struct variant *variant;
    uint32_t components;  /* 2 for complex input, else 1 */
    uint32_t line_floats; /* in a decoded line of one channel */
    uint32_t bin_count;   /* of those kept */
    size_t channel_bytes; /* of one channel in a line of the output */
    uint32_t tile_lines;  /* input that stays in the cache while its channels take turns */

    /*
     * A real signal of even size is transformed as `points` = fft_size / 2 complex values and then
     * untangled, which is faster than FFTW's own real transform.
     */
    bool halved;
    uint32_t points;
    fftwf_plan transform;
    struct bin_span spans[MAX_BIN_SPANS];
    uint32_t span_count;
    uint32_t edges[2]; /* the kept bins that take edge_gain */
    uint32_t edge_count;

    void *block;            /* holds the tables that follow */
    struct planes twiddles; /* exp(-2 pi i k / fft_size) / 2, for each kept bin */
    struct planes pattern;
    int32_t *tap_bases; /* for each vector of resampled values: its lowest tap, or SCATTERED */

    struct workspace *spaces;
    uint32_t space_count;
    uint32_t common_spaces; /* the first so many are for all workers but the spare */
    uint32_t spare;         /* that worker's number. It uses the last workspace */
};
