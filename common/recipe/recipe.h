/* A pipeline's settings, compiled to plain tables. */
#pragma once

#include "common/format/format.h"
#include "common/settings/choices.h"

#include <stddef.h>

#define AVERAGE_ALL (UINT64_C(1) << 62) /* a run that no signal fills */
#define FIXED_PATTERN_RUNS 9

/* One selected channel: x = (code - offset) * scale, for I and Q alike. */
struct recipe_channel {
    double offset;
    double scale;
    uint32_t index; /* in the input */
};

/* Where a table starts, in bytes from the start of its recipe, a multiple of 64. 0: no table. */
typedef uint64_t recipe_table;

/*
 * One immutable block with no pointers, its tables after this header, so that a copy of its bytes
 * in another process or on a GPU is the same recipe. Complex tables hold re, im in turn.
 */
struct recipe {
    uint64_t bytes; /* of the whole block */
    struct geometry input;
    /* Planar and unpadded: f32, cf32, u16 or u8. `samples` counts the bins kept, `channels` those
     * selected, and `lines` the most that one input frame can complete. */
    struct geometry output;

    /* decode */
    uint32_t shift;
    uint32_t bits;         /* never 0 for an integer format */
    recipe_table channels; /* struct recipe_channel[output.channels] */

    /* select: line j is the `length` samples from j * hop */
    uint32_t length; /* N */
    uint32_t hop;
    bool continuous; /* length or hop differs from input.samples */

    enum background background;
    uint32_t highpass_width;
    recipe_table background_table; /* float[N], complex where the input is */

    /* resample: y[j] = sum over t of tap_weights[t * M + j] * x[clamp(tap_first[j] + t, 0, N-1)] */
    uint32_t resampled;       /* M; N where `taps` is 0 */
    uint32_t taps;            /* 0, 2, 4 or 16 */
    recipe_table tap_first;   /* int32_t[M], from -taps to N */
    recipe_table tap_weights; /* float[taps * M] */

    /* window and dispersion */
    bool complex_window;
    recipe_table window; /* float[M], complex where `complex_window` */

    /* transform */
    uint32_t fft_size;
    bool complex_transform; /* the input or the window is complex; else real to complex */

    /* bins: kept bin b is X[(first_bin + b) % fft_size]. A real transform gives those past
     * fft_size / 2 as conjugates. */
    uint32_t first_bin;

    enum fixed_pattern fixed_pattern;
    recipe_table fixed_pattern_table; /* complex float[output.samples]: the kept bins only */

    /* normalise: X times bin_gain, but times edge_gain at X[0] and an even size's X[fft_size/2] */
    float bin_gain;
    float edge_gain;

    uint64_t average; /* lines in a run, or AVERAGE_ALL */
    enum average_mode average_mode;

    enum scale scale;
    double db_reference;

    /* encode, where output.format is an integer */
    double range_low;
    double range_high;

    uint32_t min_lines; /* a frame with fewer has no result */
};

struct input_settings;
struct pipeline_settings;

/*
 * Checks the settings against each other and against the limits, then compiles them. Release the
 * recipe with free(). On failure `*key` names the setting to blame.
 */
int recipe_compile(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe **recipe, const char **key, struct error *error);

/* The checks and the header alone, at no cost: all sizes are set, but no gain and no table. */
int recipe_outline(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe *header, const char **key, struct error *error);

SHARED_INLINE const void *recipe_at(const struct recipe *recipe, recipe_table table)
{
    return (const char *)recipe + table;
}

/* Whether a step mixes the lines of a frame, so that a frame cannot be cut in parts. */
SHARED_INLINE bool recipe_needs_whole_frames(const struct recipe *recipe)
{
    return recipe->background == BACKGROUND_FRAME_MEAN ||
           recipe->fixed_pattern == FIXED_PATTERN_MIN_VARIANCE;
}
