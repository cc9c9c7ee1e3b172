/*
 * What a step is made of, and what it may ask of the compilation. A step NAME has:
 *
 *   struct NAME_settings   the fields of its keys
 *   NAME_keys[]            their rows, ending with {0}
 *   struct NAME_step       its share of a recipe: plain numbers, and the places of its tables
 *   NAME_compile()         checks the settings, changes the shape, and makes the tables
 *   inline functions       its arithmetic for one value, for host and device code
 */
#pragma once

#include "common/contract/contract.h"
#include "common/steps/input.h"
#include "common/steps/statistic.h"

#include <errno.h>

#define STEP_KEY(key, step, field)                                                                 \
    .name = (key), .group = KEYS_CHAIN, .sections = 1U << SECTION_PIPELINE,                        \
    .offset = offsetof(struct step##_settings, field)

#define STEP_DECLARE(name)                                                                         \
    extern const struct key name##_keys[];                                                         \
    int name##_compile(const struct name##_settings *settings, struct name##_step *step,           \
                       struct compilation *c)

#define RECIPE_ALIGNMENT 64
#define SPEED_OF_LIGHT 299792458.0

/* Where a table starts, in bytes from the start of its recipe. 0: no table. Complex: re, im. */
typedef uint64_t recipe_table;

/* What a step gets from the one before, and changes for the next. */
struct signal_shape {
    uint32_t channels;
    uint32_t values; /* in a line of one channel: samples, and then bins */
    bool is_complex;
    double sample_rate; /* 0 where it is unknown, or the samples are not evenly spaced in time */
    struct axis axis;   /* of the bins */
    struct axis line_axis;
    struct axis channel_axis;
};

struct window_sums {
    double plain;
    double absolute;
    double squares;
};

/* Every step is compiled twice: to find the block's size, and then to fill it. */
struct compilation {
    const struct input_settings *input;
    struct contract *contract;
    struct signal_shape shape;
    char *block; /* zeros; NULL the first time */
    const char **key;
    struct error *error;

    /* What steps leave for later ones. */
    bool is_resampled;
    bool is_one_sided; /* each bin stands for its negative twin too */
    bool is_bypassed;  /* transform = none */
    bool has_bands;
    bool needs_sums; /* of the window, the first time too */
    enum statistic statistic;
    bool stage_takes_complex;
    uint32_t normalize;                 /* enum normalize */
    uint32_t source_scale;              /* enum scale, where there is no transform */
    uint32_t scale;                     /* enum scale */
    const struct index_list *selection; /* of the input's channels; empty: all */
    const char *stage_key;              /* the first setting that needs the frame stage */
    const char *drops_phase;            /* the first that leaves only power */
    const char *ratio;    /* the name of what stands for the power, if anything does */
    const char *quantity; /* the name of what a result holds */
    uint32_t selected_channels;
    uint32_t kept_bins;
    uint32_t fft_size;
    uint32_t spectrum_bins;
    uint32_t first_kept_bin;
    struct window_sums window; /* the second time */
    double band_gain;          /* makes the sum of a band's power the signal's mean square */
};

/* What NAME_compile() returns, unless it refuses. */
enum {
    STEP_IDLE, /* it is off, or the contract says all that it does */
    STEP_ACTIVE,
};

/* Blames the setting `name`, sets the message, and yields -EINVAL. */
#define step_refuse(compilation, name, ...)                                                        \
    (*(compilation)->key = (name), error_set((compilation)->error, -EINVAL, __VA_ARGS__))

/* Makes room for a table, and returns it to be filled, or NULL the first time. */
void *step_table(struct compilation *c, recipe_table *table, uint64_t count, size_t size);

/* Makes a float32 table of `count` entries of `from`, starting at `first`. */
void step_copy_table(struct compilation *c, recipe_table *table, const struct table *from,
                     size_t first, size_t count, bool is_complex);

/* Refuses a table that has not one entry for each sample of the line. */
int step_check_table(struct compilation *c, const char *key, const struct table *table);

/*
 * Copies the kept bins' entries of a table that is in the order of the results, and covers those,
 * the whole spectrum or all of the transform. Refuses any other.
 */
int step_bins_table(struct compilation *c, const char *key, recipe_table *table,
                    const struct table *from, bool is_complex);

/* For a step that works across the lines of a frame, of which there must be `least`. */
int step_need_frames(struct compilation *c, const char *key, const char *choice, uint32_t least);

/* For an active step that the line stage cannot do. Returns STEP_ACTIVE. */
int step_in_frame_stage(struct compilation *c, const char *key, bool needs_phase);

/* The same for a transform across lines or channels, which gives even magnitudes a phase. */
int step_across(struct compilation *c, const char *key);

/* Refuses a setting that is not at its default, where there is no transform. */
int step_need_transform(struct compilation *c, const char *key, bool is_set);

/* Refuses a choice where the bins have no frequencies. */
int step_need_hz(struct compilation *c, const char *key, const char *choice);

/* For a step that leaves only power. */
void step_drop_phase(struct compilation *c, const char *key);

/* Where a slice A:B of `count` things ends. */
uint32_t slice_end(struct span slice, uint32_t count);

/* Whether each line is one of the input's with samples cut off. */
bool step_line_is_cropped(const struct compilation *c);

/* t = j / (length - 1), from 0 to 1. */
double fraction_of_line(uint32_t j, uint32_t length);

/* The polynomial of `coefficients`, lowest power first, at that t. */
double polynomial_at(const struct table *coefficients, uint32_t j, uint32_t length);
