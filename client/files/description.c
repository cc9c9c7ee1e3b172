/* A stream's description, as the daemon gives it and a sidecar holds it. */
#include "client/files/description.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "common/base/limits.h"
#include "common/settings/keys.h"

#include <errno.h>
#include <math.h>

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
        json_object_set_new(description, "input",
                            json_pack("{ss}", "name", description_input(earlier)));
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

bool description_means_the_same(const json_t *a, const json_t *b)
{
    const json_t *a_input = json_object_get(a, "input");
    const json_t *b_input = json_object_get(b, "input");

    return agrees(a, b) && agrees(b, a) &&
           (!a_input || (agrees(a_input, b_input) && agrees(b_input, a_input)));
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

bool description_is_doppler(const json_t *description)
{
    return is_on(json_object_get(description, "settings"), "line_fft", "none");
}

static const json_t *input_settings_of(const json_t *description)
{
    const json_t *input = json_object_get(description, "input");

    return json_object_get(input ? input : description, "settings");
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

static bool cuts_new_lines(const json_t *description)
{
    double samples = member_number(input_settings_of(description), "samples");

    return length_of(description) != samples || hop_of(description) != samples;
}

/* Whether its lines have a meaning only within their frame. */
static bool moves_lines(const json_t *description)
{
    const json_t *chain = json_object_get(description, "settings");

    return description_is_doppler(description) || description_group(description) > 1 ||
           is_on(chain, "flip", "none") || is_on(chain, "scan", "linear");
}

bool description_joins_lines(const json_t *description)
{
    return !moves_lines(description) &&
           (description_whole_run(description) > 1 || cuts_new_lines(description));
}

bool description_has_separate_lines(const json_t *description)
{
    const json_t *chain = json_object_get(description, "settings");
    const json_t *input = input_settings_of(description);
    const json_t *stated = json_object_get(description, "separate_lines");

    if (cuts_new_lines(description))
        return false;
    if (is_on(chain, "resample", "none") || is_on(chain, "dispersion", "none") ||
        member_number(input, "chirp_slope") > 0 || is_on(input, "wavelengths", "unknown") ||
        moves_lines(description))
        return true;
    if (stated)
        return json_is_true(stated);
    return is_on(chain, "fixed_pattern", "none") || is_set_to(chain, "background", "frame-mean") ||
           json_is_object(json_object_get(chain, "background"));
}

/* Separate lines are a scan, unless something shows that their frequencies are what matters. */
bool description_is_spectrogram(const json_t *description)
{
    const json_t *chain = json_object_get(description, "settings");
    const json_t *input = input_settings_of(description);
    const json_t *axis = json_object_get(description, "axis");
    struct format format = {0};

    format_parse(member_text(input, "format"), &format, &(struct error){""});
    if (is_set_to(axis, "unit", "m") ||
        (description_is_doppler(description) && !is_set_to(axis, "unit", "um")))
        return true;
    return is_set_to(axis, "unit", "Hz") &&
           (!description_has_separate_lines(description) || format.is_complex ||
            member_number(input, "center_frequency") != 0 || is_set_to(chain, "normalize", "rms") ||
            is_set_to(chain, "normalize", "density"));
}

double description_line_seconds(const json_t *description)
{
    const json_t *chain = json_object_get(description, "settings");
    double rate = member_number(input_settings_of(description), "sample_rate");
    double line_rate = member_number(input_settings_of(description), "line_rate");
    double run = description_is_pipeline(description) ? member_number(chain, "average") : 1;

    if (is_on(chain, "keep_lines", "all") || moves_lines(description))
        return 0;
    if (line_rate > 0 && !cuts_new_lines(description))
        return run / line_rate;
    if (rate == 0 || is_on(chain, "crop", "all") || description_has_separate_lines(description))
        return 0;
    return hop_of(description) * run / rate;
}

double description_lines_before(const json_t *description, uint64_t sequence)
{
    const json_t *input = input_settings_of(description);
    double samples =
        (double)sequence * member_number(input, "lines") * member_number(input, "samples");
    double lines = floor((samples - length_of(description)) / hop_of(description)) + 1;

    return floor(fmax(lines, 0) / (double)description_whole_run(description));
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

    if (!input || description_group(description) > 1 || description_is_doppler(description))
        return (double)description_group(description);
    return fmax((double)description_whole_run(description) * hop_of(description) /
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
    const json_t *input = json_object_get(description, "input");

    return member_text(input ? input : description, "name");
}
