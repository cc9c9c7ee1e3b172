/* Turns OCTproZ's settings into those of an input and a pipeline. */
#include "client/ctl/import/octproz.h"

#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/ctl/import/octproz_window.h"
#include "client/ctl/import/qt_ini.h"
#include "common/keys/number.h"
#include "common/tables/table_file.h"

#include <math.h>
#include <stdarg.h>
#include <unistd.h>

#define PROCESSING "processing"
#define MAIN_WINDOW "main_window_settings"
#define VIRTUAL_SYSTEM "Virtual OCT System"
#define LAST_CURVE "resampling.csv" /* OCTproZ keeps a copy of it beside its settings */
#define BIT_SHIFT 4
#define VALUE_TEXT_BYTES (5 * NUMBER_TEXT_BYTES)
#define MOST_FILL 1e3

#define LOST(job, ...) print_line((job)->to->notes, "not carried over: " __VA_ARGS__)
#define DIFFERS(job, ...) print_line((job)->to->notes, "differs: " __VA_ARGS__)

/* After a failure, all that reads or sets does nothing. */
struct job {
    const char *path;
    struct ini ini;
    const char *system; /* the group that has the frame's sizes */
    struct conversion *to;
    int result;
    struct error *error;
};

static void blame(struct job *job, const struct ini_entry *entry)
{
    error_prefix(job->error, "line %zu: %s", entry->line, entry->key);
    job->result = -EINVAL;
}

/* `preset` stands for a key that older versions lack. NAN: there is none. */
static double read_number(struct job *job, const char *group, const char *key, bool is_whole,
                          struct span limits, double preset)
{
    const struct ini_entry *entry = ini_find(&job->ini, group, key);
    double number = preset;

    if (job->result == 0 && !entry && isnan(preset))
        job->result = error_set(job->error, -EINVAL, "[%s] has no %s", group, key);
    if (job->result == 0 && entry &&
        value_parse_number(text_of(entry->value), is_whole, limits.low, limits.high, &number,
                           job->error) < 0)
        blame(job, entry);
    return job->result == 0 ? number : limits.low;
}

static double read_real(struct job *job, const char *key, double preset)
{
    return read_number(job, PROCESSING, key, false, (struct span){-LARGEST_FACTOR, LARGEST_FACTOR},
                       preset);
}

static uint32_t read_whole(struct job *job, const char *key, uint32_t least, uint32_t most,
                           double preset)
{
    return (uint32_t)read_number(job, PROCESSING, key, true, (struct span){least, most}, preset);
}

static bool is_off(const char *value)
{
    return !*value || text_is(text_of(value), "false") || strcmp(value, "0") == 0;
}

static bool read_switch(struct job *job, const char *key)
{
    const struct ini_entry *entry = ini_find(&job->ini, PROCESSING, key);

    if (job->result < 0 || !entry || is_off(entry->value))
        return false;
    if (text_is(text_of(entry->value), "true") || strcmp(entry->value, "1") == 0)
        return true;
    error_format(job->error, "'%.*s' is not true or false", TEXT_QUOTED_BYTES, entry->value);
    blame(job, entry);
    return false;
}

__attribute__((format(printf, 4, 5))) static void set(struct job *job, struct settings *settings,
                                                      const char *key, const char *format, ...)
{
    char text[VALUE_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (job->result == 0)
        job->result = settings_set(settings, key, text, NULL, job->error);
}

#define SET_INPUT(job, ...) set(job, &(job)->to->input.base, __VA_ARGS__)
#define SET(job, ...) set(job, &(job)->to->pipeline.base, __VA_ARGS__)

/* Each system's plugin has a group, whose keys may or may not be the virtual system's. */
static void find_system(struct job *job)
{
    const struct ini_entry *active = ini_find(&job->ini, MAIN_WINDOW, "main_active_system");
    const struct conversion *to = job->to;

    job->system = VIRTUAL_SYSTEM;
    if (active && *active->value)
        job->system = active->value;
    if (!ini_find(&job->ini, job->system, "width") && !(to->samples && to->lines && to->bit_depth))
        job->result = error_set(job->error, -EINVAL,
                                "it does not give the size of a frame of '%.*s'; add --samples, "
                                "--lines and --bit-depth",
                                TEXT_QUOTED_BYTES, job->system);
}

static uint64_t read_size(struct job *job, const char *key, uint64_t flag, double preset)
{
    if (flag)
        return flag;
    return (uint64_t)read_number(job, job->system, key, true, (struct span){1, UINT32_MAX}, preset);
}

static void convert_frame(struct job *job)
{
    struct conversion *to = job->to;
    uint64_t buffer = read_size(job, "depth", 0, 1);
    uint64_t volume = buffer * read_size(job, "buffers_per_volume", 0, 1);

    to->bit_depth = read_size(job, "bit_depth", to->bit_depth, NAN);
    if (job->result == 0 && to->bit_depth > 32)
        job->result = error_set(job->error, -EINVAL, "the bit depth is over 32");
    SET_INPUT(job, "format", "u%d", to->bit_depth <= 8 ? 8 : to->bit_depth <= 16 ? 16 : 32);
    SET_INPUT(job, "samples", "%ju", (uintmax_t)read_size(job, "width", to->samples, NAN));
    SET_INPUT(job, "lines", "%ju", (uintmax_t)read_size(job, "height", to->lines, NAN));
    if (job->result == 0 && to->input.samples > LIMIT_FFT_SIZE)
        job->result = error_set(job->error, -EINVAL, "a line has over %u samples", LIMIT_FFT_SIZE);
    if (volume > 1)
        SET_INPUT(job, "volume", "%ju", (uintmax_t)volume);
    /* It scales wide samples in place of shifting them. */
    if (read_switch(job, "bitshift"))
        SET_INPUT(job, to->bit_depth > 16 ? "full_scale" : "shift", "%.0f",
                  to->bit_depth > 16 ? 0x1p32 : BIT_SHIFT);
    if (read_switch(job, "flip_bscans")) {
        SET(job, "flip", "even");
        if (buffer % 2 && ini_find(&job->ini, job->system, "depth"))
            DIFFERS(job,
                    "flip counts B-scans from the start, and OCTproZ from that of each buffer");
    }
    if (read_switch(job, "sinusoidal_scan_correction")) {
        SET(job, "scan", "sinusoid");
        DIFFERS(job, "scan interpolates power, not grey levels, and may move a line by up to one");
    }
}

static void convert_backgrounds(struct job *job)
{
    if (read_switch(job, "background_removal")) {
        uint32_t reach = read_whole(job, "background_removal_window_size", 1, LIMIT_FFT_SIZE, NAN);

        SET(job, "background", "highpass:%u", reach);
        DIFFERS(job, "highpass:%u takes the mean of %u samples, and OCTproZ that of %u", reach,
                2 * reach + 1, 2 * reach);
    }
    if (read_switch(job, "fixed_pattern_removal")) {
        SET(job, "fixed_pattern", "min-variance");
        if (!read_switch(job, "fixed_pattern_removal_continuously") ||
            read_whole(job, "fixed_pattern_removal_bscans", 0, UINT32_MAX, 1) > 1)
            DIFFERS(job, "min-variance measures each B-scan anew; `calibrate fixed-pattern` "
                         "measures once, from many");
    }
    if (read_switch(job, "post_processing_background_removal"))
        LOST(job, "post_processing_background_removal, which subtracts from grey levels; try "
                  "`calibrate background`");
}

/* Both programs take t from 0 to 1 along the line. */
static void convert_polynomial(struct job *job, const char *key, const char *prefix)
{
    double terms[4];

    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        char name[NAME_BYTES];

        snprintf(name, sizeof name, "%s%zu", prefix, i);
        terms[i] = read_real(job, name, NAN);
    }
    SET(job, key, "poly:%.17g,%.17g,%.17g,%.17g", terms[0], terms[1], terms[2], terms[3]);
}

static bool find_beside(const struct job *job, const char *name, char path[PATH_MAX])
{
    const char *slash = strrchr(job->path, '/');
    struct error ignored;

    return *name &&
           path_join(path, job->path, slash ? (size_t)(slash + 1 - job->path) : 0, name,
                     &ignored) == 0 &&
           access(path, F_OK) == 0;
}

/* The path is often of another machine, so a file of that name beside the settings serves too. */
static bool load_curve(struct job *job)
{
    const struct ini_entry *entry = ini_find(&job->ini, PROCESSING, "custom_resampling_filepath");
    const char *path = entry ? entry->value : "";
    struct text name = text_of(path);
    struct table *positions = &job->to->positions;
    char beside[PATH_MAX];

    while (text_find(name, "/\\"))
        text_take(&name, "/\\");
    if (*path != '/' || access(path, F_OK) != 0) {
        if (!find_beside(job, name.start, beside) && !find_beside(job, LAST_CURVE, beside)) {
            LOST(job,
                 "the custom resampling curve, so the polynomial stands in; put '%s' beside "
                 "the settings, and import again",
                 *name.start ? name.start : LAST_CURVE);
            return false;
        }
        path = beside;
    }
    job->result = table_load(path, 0, positions, job->error);
    if (job->result == 0 && positions->count != job->to->input.samples)
        job->result = error_set(job->error, -EINVAL, "%s has %zu positions, and a line %u samples",
                                path, positions->count, job->to->input.samples);
    return true;
}

static void convert_resampling(struct job *job)
{
    static const char *const interpolations[] = {"linear", "cubic", "lanczos"};

    if (!read_switch(job, "resampling"))
        return;
    if (!read_switch(job, "custom_resampling") || !load_curve(job))
        convert_polynomial(job, "resample", "resampling_c");
    SET(job, "interpolation", "%s",
        interpolations[read_whole(job, "resampling_interpolation", 0, COUNT_OF(interpolations) - 1,
                                  0)]);
}

static void convert_window(struct job *job)
{
    struct table *window = &job->to->window;

    if (!read_switch(job, "windowing")) {
        SET(job, "window", "rect");
        return;
    }
    uint32_t kind = read_whole(job, "window_type", 0, OCTPROZ_FLAT_TOP, NAN);
    double center = fmin(fmax(read_real(job, "window_center_position", NAN), 0), 1);
    double fill = read_number(job, PROCESSING, "window_fill_factor", false,
                              (struct span){1 / MOST_FILL, MOST_FILL}, NAN);

    if (job->result < 0)
        return;
    window->count = job->to->input.samples;
    window->values = calloc(window->count, sizeof *window->values);
    if (window->values)
        octproz_window(kind, (float)center, (float)fill, window);
    else
        job->result = error_set(job->error, -ENOMEM, "out of memory");
}

/*
 * A grey level from 0 to 1 is coeff * ((level - min) / (max - min) + addend). With B bins, the
 * level is |X| / B, or 10 log10(|X|^2 / B).
 */
static void convert_levels(struct job *job)
{
    uint32_t bins = job->to->input.samples / 2;
    uint64_t bit_depth = job->to->bit_depth;
    bool is_log = read_switch(job, "log");
    double unit = is_log ? 1 : bins;
    double min = read_real(job, "min", NAN);
    double span = read_real(job, "max", NAN) - min;
    double black = min - read_real(job, "addend", 0) * span;
    double white = black + span / read_real(job, "coeff", 1);

    SET(job, "bins", "0:%u", bins);
    if (is_log) {
        SET(job, "scale", "db");
        SET(job, "db_reference", "%.9g", sqrt(bins));
    }
    if (!(white > black && isfinite(white))) {
        LOST(job, "min, max and coeff, which give no rising scale of grey; results are floats");
        return;
    }
    SET(job, "output", "u%d", bit_depth <= 8 ? 8 : 16);
    SET(job, "range", "%.9g:%.9g", black * unit, white * unit);
    if (bit_depth > 8 && bit_depth != 16)
        DIFFERS(job, "white is 65535, whatever the bit depth of the samples");
}

/* Whether it only serves a step that is off, or one that has had its note. */
static bool is_detail(const char *key)
{
    static const char *const steps[] = {"background_removal_",
                                        "custom_resampling",
                                        "dispersion_compensation_d",
                                        "fixed_pattern_removal_",
                                        "post_processing_background_removal_",
                                        "resampling_",
                                        "window_"};

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (strncasecmp(key, steps[i], strlen(steps[i])) == 0)
            return true;
    return false;
}

static void note_the_rest(struct job *job)
{
    const char *noted = "";

    for (size_t i = 0; i < job->ini.count; i++) {
        const struct ini_entry *entry = &job->ini.entries[i];

        if (strcasecmp(entry->group, PROCESSING) == 0) {
            if (!entry->is_read && !is_off(entry->value) && !is_detail(entry->key))
                LOST(job, "%s=%s, which is not known", entry->key, entry->value);
        } else if (*entry->group && strcmp(entry->group, noted) != 0 &&
                   strcasecmp(entry->group, MAIN_WINDOW) != 0) {
            noted = entry->group;
            LOST(job, "[%s]%s", noted,
                 strcasecmp(noted, job->system) == 0
                     ? ", but for its sizes; `feed` brings frames in"
                     : "");
        }
    }
}

int octproz_convert(const char *path, struct conversion *conversion, struct error *error)
{
    struct job job = {.path = path, .to = conversion, .error = error};

    job.result = ini_read(path, &job.ini, error);
    if (job.result == 0 && !ini_find(&job.ini, PROCESSING, "log"))
        job.result = error_set(error, -EINVAL,
                               "it has no [processing] with the key 'log', so it is not "
                               "OCTproZ's settings.ini");
    if (job.result == 0)
        find_system(&job);
    if (job.result == 0) {
        convert_frame(&job);
        convert_backgrounds(&job);
        convert_resampling(&job);
        convert_window(&job);
        /* OCTproZ adds the phase and takes the inverse transform, for the same magnitudes. */
        if (read_switch(&job, "dispersion_compensation"))
            convert_polynomial(&job, "dispersion", "dispersion_compensation_d");
        convert_levels(&job);
        note_the_rest(&job);
    }
    ini_free(&job.ini);
    return job.result;
}
