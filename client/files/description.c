/* A stream's description, as the daemon gives it and a sidecar holds it. */
#include "client/files/description.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "common/base/limits.h"
#include "common/recipe/described.h"
#include "common/settings/keys.h"

#include <errno.h>
#include <math.h>

/* The input, and then each pipeline above this one. NULL where it reads an input. */
static const json_t *lineage_of(const json_t *description)
{
    return json_object_get(json_object_get(description, "input"), "lineage");
}

static json_t *describe_shape(const json_t *earlier, const struct sigpipe_frame *frame)
{
    const struct sigpipe_stream_info *shape = frame->info;
    json_t *description =
        json_pack("{ss ss sI ss sI sI sI ss sI sI}", "name", member_text(earlier, "name"), "kind",
                  member_text(earlier, "kind"), "generation", (json_int_t)frame->generation,
                  "format", shape->format, "samples", (json_int_t)shape->samples, "lines",
                  (json_int_t)shape->lines, "channels", (json_int_t)shape->channels, "layout",
                  shape->layout == SIGPIPE_PLANAR ? "planar" : "interleaved", "line_bits",
                  (json_int_t)shape->line_bits, "frame_bytes", (json_int_t)shape->frame_bytes);

    if (description_is_pipeline(earlier))
        json_object_set_new(
            description, "input",
            json_pack("{ss so*}", "name", member_text(json_object_get(earlier, "input"), "name"),
                      "lineage",
                      lineage_of(earlier) ? json_pack("[{ss}]", "name", description_input(earlier))
                                          : NULL));
    return description;
}

json_t *description_of_frame(const char *runtime_dir, const json_t *earlier,
                             const struct sigpipe_frame *frame)
{
    json_t *params =
        json_pack("{ss sI sI}", "name", member_text(earlier, "name"), "generation",
                  (json_int_t)frame->generation, "instance", (json_int_t)frame->info->instance);
    json_t *description = NULL;
    int result = control_ask(runtime_dir, "get", params, &description, &(struct error){""});

    json_decref(params);
    return result < 0 ? describe_shape(earlier, frame) : description;
}

/* Whether every key of `a` that bears on the frames' values has the same value in `b`. */
static bool agrees(const json_t *a, const json_t *b)
{
    const json_t *settings = json_object_get(a, "settings");
    const json_t *value;
    const char *name;

    json_object_foreach ((json_t *)settings, name, value) {
        const struct key *key = key_find(name);

        if ((!key || key->group != KEYS_STREAM) &&
            !json_equal(value, json_object_get(json_object_get(b, "settings"), name)))
            return false;
    }
    return settings;
}

static bool is_alike(const json_t *a, const json_t *b)
{
    return agrees(a, b) && agrees(b, a);
}

bool description_means_the_same(const json_t *a, const json_t *b)
{
    const json_t *a_input = json_object_get(a, "input");
    size_t above = json_array_size(lineage_of(a));
    bool is_same = is_alike(a, b) && above == json_array_size(lineage_of(b)) &&
                   (!a_input || is_alike(a_input, json_object_get(b, "input")));

    for (size_t i = 0; i < above && is_same; i++)
        is_same = is_alike(json_array_get(lineage_of(a), i), json_array_get(lineage_of(b), i));
    return is_same;
}

int description_geometry(const json_t *description, struct geometry *geometry, struct error *error)
{
    static const char *const sizes[] = {"samples", "lines", "channels", "line_bits"};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t limit = strcmp(sizes[i], "line_bits") == 0 ? 8 * LIMIT_FRAME_BYTES : UINT32_MAX;

        if (member_count(description, sizes[i]) < 1 || member_count(description, sizes[i]) > limit)
            return error_set(error, -EBADMSG, "\"%s\" is missing or out of range", sizes[i]);
    }
    *geometry = (struct geometry){
        .samples = (uint32_t)member_count(description, "samples"),
        .lines = (uint32_t)member_count(description, "lines"),
        .channels = (uint32_t)member_count(description, "channels"),
        .planar = strcmp(member_text(description, "layout"), "planar") == 0,
        .line_bits = member_count(description, "line_bits"),
    };
    if (!geometry->planar && strcmp(member_text(description, "layout"), "interleaved") != 0)
        return error_set(error, -EBADMSG, "\"layout\" must be interleaved or planar");
    if (geometry->lines > 8 * LIMIT_FRAME_BYTES / geometry->line_bits)
        return error_set(error, -EBADMSG, "its frames are over the limit of 4 GiB");
    return format_parse(member_text(description, "format"), &geometry->format, error) < 0 ? -EBADMSG
                                                                                          : 0;
}

uint64_t description_whole_run(const json_t *description)
{
    uint64_t lines = member_count(json_object_get(description, "settings"), "average");

    if (!description_is_pipeline(description))
        return 0;
    return lines ? lines : UINT64_MAX; /* `all`, or not known */
}

static bool is_set_to(const json_t *settings, const char *key, const char *word)
{
    return strcmp(member_text(settings, key), word) == 0;
}

/* Whether a key is there, with another value than the word that turns it off. */
static bool is_on(const json_t *settings, const char *key, const char *off)
{
    return json_object_get(settings, key) && !is_set_to(settings, key, off);
}

/* The settings of the pipeline so many steps up from this one, or NULL past the first. */
static const json_t *chain_above(const json_t *description, size_t steps)
{
    size_t above = json_array_size(lineage_of(description));

    if (!steps)
        return json_object_get(description, "settings");
    return steps < above
               ? json_object_get(json_array_get(lineage_of(description), above - steps), "settings")
               : NULL;
}

/* Whether it holds for the pipeline, or for one that leads to it. */
static bool holds_anywhere(const json_t *description, bool (*test)(const json_t *chain))
{
    const json_t *chain;

    for (size_t steps = 0; (chain = chain_above(description, steps)); steps++)
        if (test(chain))
            return true;
    return false;
}

const json_t *description_inherited(const json_t *description, const char *key, const char *off)
{
    const json_t *chain;

    for (size_t steps = 0; (chain = chain_above(description, steps)); steps++) {
        if (is_on(chain, key, off))
            return chain;
        if (!is_set_to(chain, "transform", "none"))
            break;
    }
    return NULL;
}

bool description_has(const json_t *description, const char *key, const char *word)
{
    return is_set_to(description_inherited(description, key, "none"), key, word);
}

bool description_is_doppler(const json_t *description)
{
    const json_t *lines = json_object_get(description, "line_axis");

    return is_on(json_object_get(description, "settings"), "line_fft", "none") ||
           is_on(lines, "unit", "s");
}

static const json_t *input_settings_of(const json_t *description)
{
    const json_t *input = json_object_get(description, "input");

    return json_object_get(input ? input : description, "settings");
}

static const json_t *root_settings_of(const json_t *description)
{
    return json_object_get(described_root(description), "settings");
}

/* The samples of a line that is transformed, unless it is cropped. */
static double length_of(const json_t *description)
{
    double length = member_number(json_object_get(description, "settings"), "length");

    return length > 0 ? length : member_number(input_settings_of(description), "samples");
}

/* The samples from the start of one transformed line to the next. */
static double hop_of(const json_t *description)
{
    double hop = member_number(json_object_get(description, "settings"), "hop");

    return hop > 0 ? hop : length_of(description);
}

/* Where `samples` is not known it is 0, and any length or hop counts. */
static bool cuts_lines_of(const json_t *chain, double samples)
{
    double length = member_number(chain, "length");
    double hop = member_number(chain, "hop");

    return (length > 0 && length != samples) || (hop > 0 && hop != samples);
}

static bool is_filter_bank(const json_t *chain)
{
    return member_number(chain, "polyphase") > 1;
}

/* Whether any pipeline on the way joins lines into one signal. */
static bool cuts_new_lines(const json_t *description)
{
    const json_t *chain;

    for (size_t steps = 0; (chain = chain_above(description, steps)); steps++) {
        const json_t *input = !chain_above(description, steps + 1) ? root_settings_of(description)
                              : steps                              ? NULL
                                                                   : input_settings_of(description);

        if (is_filter_bank(chain) || cuts_lines_of(chain, member_number(input, "samples")))
            return true;
    }
    return false;
}

/* Whether its lines have a meaning only within their frame. */
static bool moves_lines(const json_t *chain)
{
    return is_on(chain, "line_fft", "none") || member_number(chain, "repeats") > 1 ||
           is_on(chain, "flip", "none") || is_on(chain, "scan", "linear");
}

static bool drops_lines(const json_t *chain)
{
    return is_on(chain, "keep_lines", "all");
}

static bool averages(const json_t *chain)
{
    return json_object_get(chain, "average") && member_number(chain, "average") != 1;
}

bool description_joins_lines(const json_t *description)
{
    return !holds_anywhere(description, moves_lines) &&
           (description_whole_run(description) > 1 || holds_anywhere(description, averages) ||
            cuts_new_lines(description));
}

static bool treats_sweeps(const json_t *chain)
{
    return is_on(chain, "resample", "none") || is_on(chain, "dispersion", "none") ||
           moves_lines(chain);
}

static bool subtracts_pattern(const json_t *chain)
{
    return is_on(chain, "fixed_pattern", "none") || is_set_to(chain, "background", "frame-mean") ||
           json_is_object(json_object_get(chain, "background"));
}

bool description_has_separate_lines(const json_t *description)
{
    const json_t *input = root_settings_of(description);
    const json_t *stated = json_object_get(description, "separate_lines");

    if (cuts_new_lines(description))
        return false;
    if (holds_anywhere(description, treats_sweeps) || member_number(input, "chirp_slope") > 0 ||
        is_on(input, "wavelengths", "unknown"))
        return true;
    return stated ? json_is_true(stated) : holds_anywhere(description, subtracts_pattern);
}

bool description_has_standard_bands(const json_t *description)
{
    return description_has(description, "bands", "octave") ||
           description_has(description, "bands", "third-octave");
}

bool description_is_product(const json_t *description)
{
    return description_has(description, "combine", "cross") ||
           description_has(description, "combine", "h1");
}

/* Separate lines are a scan, unless something shows that their frequencies are what matters. */
bool description_is_spectrogram(const json_t *description)
{
    const json_t *input = root_settings_of(description);
    const json_t *axis = json_object_get(description, "axis");
    struct format format = {0};

    format_parse(member_text(input, "format"), &format, &(struct error){""});
    if (is_set_to(axis, "unit", "m") ||
        (description_is_doppler(description) && !is_set_to(axis, "unit", "um")))
        return true;
    return is_set_to(axis, "unit", "Hz") &&
           (!description_has_separate_lines(description) || format.is_complex ||
            member_number(input, "center_frequency") != 0 ||
            description_has(description, "normalize", "rms") ||
            description_has(description, "normalize", "density") ||
            description_has_standard_bands(description));
}

double description_line_seconds(const json_t *description)
{
    const json_t *chain = json_object_get(description, "settings");
    const json_t *input = input_settings_of(description);
    double rate = member_number(input, "sample_rate");
    double line_rate = member_number(input, "line_rate");
    double run = description_is_pipeline(description) ? member_number(chain, "average") : 1;

    if (holds_anywhere(description, drops_lines) || holds_anywhere(description, moves_lines) ||
        (description_has_separate_lines(description) &&
         member_number(root_settings_of(description), "line_rate") == 0))
        return 0;
    if (line_rate > 0 && !cuts_lines_of(chain, member_number(input, "samples")) &&
        !(is_filter_bank(chain) && rate > 0))
        return run / line_rate;
    return rate == 0 || is_on(chain, "crop", "all") ? 0 : hop_of(description) * run / rate;
}

uint64_t description_volume(const json_t *description)
{
    if (description_frames_a_result(description) > (double)description_group(description))
        return 0;
    return member_count(input_settings_of(description), "volume") / description_group(description);
}

bool description_is_en_face(const json_t *description)
{
    return json_object_get(json_object_get(description, "axis"), "centers") &&
           !description_is_list(description) && !description_is_doppler(description) &&
           !description_is_spectrogram(description) && !cuts_new_lines(description) &&
           description_frames_a_result(description) <= (double)description_group(description);
}

uint64_t description_group(const json_t *description)
{
    return max_u64(member_count(description, "group"), 1);
}

double description_frames_a_result(const json_t *description)
{
    const json_t *input = json_object_get(json_object_get(description, "input"), "settings");

    if (!input || description_is_doppler(description))
        return (double)description_group(description);
    return (double)description_group(description) *
           fmax((double)description_whole_run(description) * hop_of(description) /
                    member_number(input, "samples") / member_number(input, "lines"),
                1);
}

bool description_is_pipeline(const json_t *description)
{
    return json_object_get(description, "input");
}

bool description_is_list(const json_t *description)
{
    return json_object_get(description, "detections");
}

const char *description_input(const json_t *description)
{
    return member_text(described_root(description), "name");
}
