/* Subtracts a background from each line: a mean, a moving mean or a table. */
#pragma once

#include "common/steps/decode.h"

enum background {
    BACKGROUND_NONE,
    BACKGROUND_LINE_MEAN,
    BACKGROUND_FRAME_MEAN,
    BACKGROUND_HIGHPASS,
    BACKGROUND_TABLE,
};

struct background_settings {
    struct method method;
};

struct background_step {
    enum background kind;
    uint32_t width;      /* of the high-pass, to either side */
    uint32_t rows;       /* of the table: 1 for all channels, or one for each that is selected */
    recipe_table levels; /* double[rows][2]: each row's mean, I and Q */
    recipe_table table;  /* float[rows][length], less those; complex where the input is */
};

STEP_DECLARE(background);

/* x - level = (code - origin.code) * scale - origin.rest */
struct background_origin {
    double code;
    double rest; /* 0, unless the gain is so small that no code comes near the level */
};

/* Moves the level into one channel's offset, so that it goes before any rounding to float32. */
struct background_origin background_origin(double level, const struct step_decoder *decoder,
                                           enum sample_type type);

/* For frame-mean: what a value adds to its accumulator, of one number. I and Q are cells apart. */
SHARED_INLINE double background_term(uint32_t number, float value, float unused)
{
    (void)number, (void)unused;
    return (double)value;
}

/* The samples, from `low` up to `high`, whose mean the high-pass takes from one of them. */
struct neighbours {
    uint32_t low;
    uint32_t high;
};

SHARED_INLINE struct neighbours background_neighbours(const struct background_step *step,
                                                      uint32_t length, uint32_t sample)
{
    uint32_t after = length - 1 - sample;
    struct neighbours around = {sample - (sample < step->width ? sample : step->width),
                                sample + 1 + (after < step->width ? after : step->width)};

    return around;
}
