/* The settings of the daemon, an input and a pipeline, all driven by one table. */
#pragma once

#include "common/base/limits.h"
#include "common/format/format.h"
#include "common/settings/choices.h"
#include "common/settings/tuning.h"
#include "common/tables/table.h"

#include <jansson.h>
#include <sys/stat.h>

#define LIMIT_CHANNELS 65536

enum section {
    SECTION_DAEMON,
    SECTION_INPUT,
    SECTION_PIPELINE,
};

/*
 * The first member of each section's settings, and what the functions below take:
 *
 *     struct input_settings input;
 *
 *     input_settings_init(&input);
 *     result = settings_set(&input.base, "format", "mono12p", ".", &error);
 *     settings_free(&input.base);
 *
 * Read the fields freely. Change them through these functions, which check each value.
 */
struct settings {
    enum section section;
    uint64_t given; /* a bit for each row of the table of keys */
};

struct index_list {
    uint32_t *items;
    size_t count;
};

struct name_list {
    char (*items)[NAME_BYTES];
    size_t count;
};

/* `low:high`. Both are 0 where there is none; `bins = a:` has an infinite `high`. */
struct span {
    double low;
    double high;
};

/* How a step is done, with the numbers after its colon or in its file. */
struct method {
    uint32_t kind; /* of the step's own enum */
    struct table numbers;
    dev_t device; /* these two name that file; 0 where none was read */
    ino_t inode;
};

enum layout {
    LAYOUT_INTERLEAVED,
    LAYOUT_PLANAR,
};

enum resample {
    RESAMPLE_NONE,
    RESAMPLE_POLY,
    RESAMPLE_K,
    RESAMPLE_WAVELENGTH,
    RESAMPLE_TABLE,
};

enum interpolation {
    INTERPOLATION_LINEAR,
    INTERPOLATION_CUBIC,
    INTERPOLATION_LANCZOS,
};

enum window {
    WINDOW_RECT,
    WINDOW_HANN,
    WINDOW_HAMMING,
    WINDOW_BLACKMAN,
    WINDOW_BLACKMANHARRIS,
    WINDOW_FLATTOP,
    WINDOW_KAISER,
    WINDOW_TUKEY,
    WINDOW_GAUSSIAN,
    WINDOW_TABLE,
};

enum dispersion {
    DISPERSION_NONE,
    DISPERSION_POLY,
    DISPERSION_TABLE,
};

enum spectrum {
    SPECTRUM_AUTO,
    SPECTRUM_HALF,
    SPECTRUM_FULL,
    SPECTRUM_CENTERED,
};

enum normalize {
    NORMALIZE_NONE,
    NORMALIZE_AMPLITUDE,
    NORMALIZE_RMS,
    NORMALIZE_DENSITY,
};

enum output {
    OUTPUT_F32,
    OUTPUT_U16,
    OUTPUT_U8,
};

/* A setting's value beside those of enum scale. No recipe holds it. */
#define SCALE_AUTO (SCALE_COMPLEX + 1)

struct daemon_settings {
    struct settings base;
    enum engine_choice engine;
    struct index_list devices; /* an engine for each entry, repeats too; empty: GPU 0 */
    uint32_t workers;          /* 0: the back end chooses */
    struct index_list cpus;    /* the dispatcher takes the first, workers the rest; empty: any */
    enum wait_mode wait;
    enum transfer_mode transfer;
    uint64_t memory_limit;     /* bytes; 0: half of the machine's or the cgroup's memory */
    double job_timeout;        /* seconds, before what is added for a job's size; default 3 */
    double self_test_interval; /* seconds, at least; default 3 */
    double stop_timeout;       /* seconds without progress before a stop gives up; default 5 */
};

struct stream_settings {
    uint32_t slots; /* 2 to LIMIT_SLOTS; 0: from a byte budget */
    uint32_t max_latest;
    struct name_list wait_for;
    double hold_timeout; /* seconds; 0: off */
    /* Users, and groups written @group, beside root and the daemon's user; empty: @sigpipe. */
    struct name_list producers; /* inputs only */
    struct name_list consumers;
};

struct input_settings {
    struct settings base;
    struct stream_settings stream;
    struct format format;
    uint32_t format_bits; /* what the format's alias says of `bits`, or 0 */
    uint32_t samples;
    uint32_t lines;
    uint32_t channels;
    enum layout layout;
    uint64_t line_stride; /* bytes; 0: no padding */
    double sample_rate;   /* 0: unknown */
    double center_frequency;
    double stall_timeout; /* seconds; 0: never a stall */
    uint32_t shift;
    uint32_t bits;       /* 0: all */
    struct table offset; /* one value, or one for each channel; empty: by the format */
    double full_scale;   /* 0: auto */
    struct table gain;   /* one value, or one for each channel; empty: 1 */
};

struct pipeline_settings {
    struct settings base;
    struct stream_settings stream;
    char input[NAME_BYTES];
    struct index_list channel; /* empty: all */
    uint32_t length;           /* 0: the input's samples */
    uint32_t hop;              /* 0: the length */
    struct method background;
    struct method resample;
    struct method window;
    struct method dispersion;
    enum interpolation interpolation;
    uint32_t fft_size; /* 0: as many as the window has */
    struct method fixed_pattern;
    struct span bins;
    enum spectrum spectrum;
    enum normalize normalize;
    uint32_t average; /* 0: all */
    enum average_mode average_mode;
    uint32_t scale; /* enum scale, or SCALE_AUTO */
    enum output output;
    double db_reference;
    struct span range;
};

/* Each gives every key its default, and allocates nothing. */
void daemon_settings_init(struct daemon_settings *daemon);
void input_settings_init(struct input_settings *input);
void pipeline_settings_init(struct pipeline_settings *pipeline);

/* Releases lists and tables. Accepts settings that are all zeros. */
void settings_free(struct settings *settings);

/*
 * Sets a key from text. A table's path is relative to `directory`; where that is NULL no file is
 * opened. A failure changes nothing, and its message names the key. -ENOENT: no such key here.
 */
int settings_set(struct settings *settings, const char *key, const char *text,
                 const char *directory, struct error *error);

/* Sets a key to a copy of `table`. `form` is "table", or for `resample` "k" or "wavelength". */
int settings_set_table(struct settings *settings, const char *key, const char *form,
                       const struct table *table, struct error *error);

/* Whether the key was set at all, even to its default. */
bool settings_given(const struct settings *settings, const char *key);

/* The key whose table settings_set() read from this file, or NULL. */
const char *settings_key_of_file(const struct settings *settings, const struct stat *file);

/* Sets in `to` every key that was given in `from`, of the same section. Onto defaults: a copy. */
int settings_merge(struct settings *to, const struct settings *from, struct error *error);

/* An object with every key that has a value, tables by value. NULL without memory. */
json_t *settings_to_json(const struct settings *settings);

/* Sets the keys that `object` has, and opens no file. After a failure some may have been set. */
int settings_from_json(struct settings *settings, const json_t *object, struct error *error);

/*
 * Writes a section, header and given keys, that reads back as the same settings from a config file
 * in `directory`. Its tables become files there, NAME.KEY.npy. The daemon's has no `name`.
 */
int settings_write(const struct settings *settings, const char *name, const char *directory,
                   FILE *file, struct error *error);

/* "daemon", "input" or "pipeline". */
const char *section_name(enum section section);

/* Checks the name of a stream or a client: 1 to 63 letters, digits, '_', '-' and '.'. */
int name_check(const char *name, struct error *error);

/* Checks an input's settings against each other and the limits. `*key` names the one to blame. */
int input_geometry(const struct input_settings *input, struct geometry *geometry, const char **key,
                   struct error *error);

/* The bits that decoding keeps of each value, for an input that input_geometry() accepts. */
uint32_t input_bits(const struct input_settings *input);
