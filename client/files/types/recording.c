/* Reads what `record` and `process` wrote, by the sidecar that stands beside it. */
#include "client/files/types/recording.h"

#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/files/description.h"
#include "client/files/types/sigmf.h"
#include "client/files/write/array.h"
#include "common/settings/keys.h"

#include <inttypes.h>

#define TREE_REMEDY "process its samples through both pipelines with --config"
#define STALE_REMEDY "; if the file has been replaced since, remove its JSON"

static int skip_array_header(struct infile *file, const struct sidecar_reader *sidecar,
                             struct error *error)
{
    struct npy_header found;
    struct npy_header expected;
    int result = npy_take_header(file, &found, error);

    if (result < 0)
        return result;
    array_shape_of_line(&sidecar->geometry, &expected);
    bool same = found.kind == expected.kind && found.item_bytes == expected.item_bytes &&
                found.big_endian == expected.big_endian && !found.fortran_order &&
                found.dimensions > expected.dimensions;

    for (uint32_t i = 1; same && i <= expected.dimensions; i++)
        same = found.shape[found.dimensions - i] == expected.shape[expected.dimensions - i];
    if (!same)
        return error_set(error, -EBADMSG,
                         "the array's type or shape is not what its JSON describes" STALE_REMEDY);
    return 0;
}

static const char *container_of(const struct opened_file *opened)
{
    return member_text(json_object_get(opened->sidecar.head, "data"), "container");
}

static bool is_in(const struct opened_file *opened, const char *container, const char *or_else)
{
    return strcmp(container_of(opened), container) == 0 ||
           strcmp(container_of(opened), or_else) == 0;
}

static int check_size(struct opened_file *opened, struct error *error)
{
    struct sidecar_reader *sidecar = &opened->sidecar;
    uint64_t listed = sidecar->extent.frames;
    uint64_t present = opened->bytes;

    if (present > sidecar->data_bytes && is_in(opened, "tiff", "tiff") &&
        description_is_en_face(sidecar->head) && description_volume(sidecar->head))
        return error_set(error, -EBADMSG,
                         "it has rows that its JSON does not list, such as blank ones for missing "
                         "frames; move the JSON away to read it as a plain TIFF");
    if (sidecar->complete && present != sidecar->data_bytes)
        return error_set(error, -EBADMSG,
                         "the file %s: it has %" PRIu64 " bytes of frames, and its JSON lists "
                         "%" PRIu64 STALE_REMEDY,
                         present < sidecar->data_bytes ? "is truncated" : "has grown", present,
                         sidecar->data_bytes);
    if (sidecar->complete)
        return 0;
    /* A power cut may have left the JSON ahead of its frames, or behind them. */
    int result = present < sidecar->data_bytes ? sidecar_shorten(sidecar, present, error) : 0;
    uint64_t whole = sidecar->extent.frames;

    if (result < 0)
        return result;
    if (whole < listed && whole < sidecar->synced)
        return error_set(error, -EBADMSG,
                         "the file is truncated: it has %" PRIu64 " whole frames, and its JSON "
                         "says that %" PRIu64 " were on the disk" STALE_REMEDY,
                         whole, sidecar->synced);
    if (whole < listed)
        print_message("%s: the recording was not closed; left out %" PRIu64
                      " frame%s that its JSON lists and the file lacks",
                      opened->name, listed - whole, plural(listed - whole));
    else if (present > sidecar->data_bytes)
        print_message("%s: the recording was not closed; left out the last %" PRIu64
                      " bytes, which its JSON does not list",
                      opened->name, present - sidecar->data_bytes);
    if (sidecar->is_torn)
        print_message("%s: its JSON breaks off after %" PRIu64 " frame%s", opened->name, listed,
                      plural(listed));
    if (whole > sidecar->synced)
        print_message(
            "%s: the recording was not closed, and the last %" PRIu64
            " of its frames were not yet synced; if the power failed, they may be damaged",
            opened->name, whole - sidecar->synced);
    return 0;
}

/* Only the settings have the format by the name that says how many of its bits count. */
static uint32_t implied_bits(const json_t *settings)
{
    struct format format;
    uint32_t bits;

    if (member_count(settings, "bits") ||
        format_parse_bits(member_text(settings, "format"), &format, &bits, &(struct error){""}) < 0)
        return 0;
    return bits;
}

/* An input's settings also say how it was served, which is no part of the recording. */
static void take_settings(struct opened_file *opened, json_t *settings)
{
    struct metadata *metadata = &opened->metadata;

    if (!json_is_object(settings)) {
        print_message(
            "%s: its JSON has no settings, so its decoding and rates are not known; to process "
            "it, give them as flags",
            opened->name);
        return;
    }
    metadata->format_bits = implied_bits(settings);
    metadata->sample_rate = member_number(settings, "sample_rate");
    metadata->center_frequency = member_number(settings, "center_frequency");
    metadata->line_rate = member_number(settings, "line_rate");
    metadata->chirp_slope = member_number(settings, "chirp_slope");
    metadata->volume = member_count(settings, "volume");
    if (strchr(member_text(settings, "wavelengths"), ':'))
        snprintf(metadata->wavelengths, sizeof metadata->wavelengths, "%s",
                 member_text(settings, "wavelengths"));
    metadata->decode = json_object();
    for (const struct key *key = keys; key < keys + key_count; key++)
        if (key->group == KEYS_DECODE)
            json_object_set(metadata->decode, key->name, json_object_get(settings, key->name));
}

static void describe(struct metadata *metadata, const struct sidecar_reader *sidecar)
{
    const struct geometry *geometry = &sidecar->geometry;

    *metadata = (struct metadata){
        .framing = FRAMING_FRAMES,
        .is_stack = sidecar->padded_frame_bytes,
        .has_format = true,
        .format = geometry->format,
        .channels = geometry->channels,
        .has_layout = true,
        .planar = geometry->planar,
        .samples = geometry->samples,
        .frame_lines = (uint32_t)sidecar->longest_frame,
        .line_stride = line_stride_of(geometry),
        .missed_at_end = sidecar->missed_at_end,
    };
}

bool recording_is_plain(const struct opened_file *opened)
{
    return is_in(opened, "npy", "raw");
}

static uint64_t count_missed(struct sidecar_reader *sidecar)
{
    struct frame_entry entry;
    uint64_t missed = 0;

    while (sidecar_next(sidecar, &entry, &(struct error){""}) > 0)
        missed += entry.missed;
    sidecar->taken = 0;
    return missed;
}

bool recording_applies(struct opened_file *opened, const struct source_request *request)
{
    const struct input_settings *wanted = request->input;
    const struct geometry *geometry = &opened->sidecar.geometry;
    bool is_cut_anew =
        (settings_given(&wanted->base, "samples") && wanted->samples != geometry->samples) ||
        (settings_given(&wanted->base, "lines") && wanted->lines < opened->sidecar.longest_frame);

    if (!opened->sidecar.file || recording_is_plain(opened))
        return opened->sidecar.file;
    if (is_in(opened, "hdf5", "mat") || is_in(opened, "tiff", "tiff")) {
        if ((!request->variable || strcmp(request->variable, "data") == 0) && !request->transpose)
            return true;
    } else if (is_in(opened, "wav", "sigmf")) {
        /* A sound may be cut as any other, unless that would join what has a gap. */
        if (!is_cut_anew || count_missed(&opened->sidecar))
            return true;
    }
    sidecar_close(&opened->sidecar);
    return false;
}

/* TIFF, WAV and SigMF hold each code as a plain number. */
static int take_stored_format(struct opened_file *opened, struct error *error)
{
    struct sidecar_reader *sidecar = &opened->sidecar;
    struct geometry *geometry = &sidecar->geometry;

    if (!opened->metadata.has_format)
        return error_set(error, -EBADMSG, "it is not what its JSON describes" STALE_REMEDY);
    geometry->format.type = opened->metadata.format.type;
    geometry->format.big_endian = opened->metadata.format.big_endian;
    geometry->planar = description_is_en_face(sidecar->head) && sidecar->padded_frame_bytes;
    geometry->line_bits =
        (uint64_t)geometry->samples * geometry->channels * format_sample_bits(geometry->format);
    if (sidecar->padded_frame_bytes)
        sidecar->padded_frame_bytes = geometry_bytes(geometry, geometry->lines);
    return sidecar_shorten(sidecar, UINT64_MAX, error);
}

static void take_decoding(struct opened_file *opened, struct format recorded)
{
    struct metadata *metadata = &opened->metadata;
    json_t *settings = json_object_get(opened->sidecar.head, "settings");

    metadata->has_sequences = true;
    take_settings(opened, settings);
    if (is_in(opened, "wav", "sigmf")) { /* their codes are decoded, and span their type */
        json_decref(metadata->decode);
        metadata->decode = NULL;
        metadata->format_bits = 0;
        metadata_set_full_scale(metadata);
    } else if (recorded.type != metadata->format.type && !metadata->format_bits &&
               !member_count(settings, "bits")) {
        metadata->format_bits =
            format_value_bits(recorded) - (uint32_t)member_count(settings, "shift");
    }
}

/* What its values are, where transform = none would misread them; else NULL. */
static const char *unlike_bins(const json_t *head, const struct geometry *geometry)
{
    /* A result that is older than this member has its scale only among its settings. */
    const json_t *settings = json_object_get(head, "settings");
    const char *quantity = member_text(head, "quantity");

    if (!*quantity)
        quantity = member_text(settings, "scale");
    if (strcmp(quantity, "auto") == 0)
        quantity = description_has(head, "normalize", "density") ? "power" : "magnitude";
    if (description_is_list(head))
        return "detections";
    if (!format_is_float(geometry->format))
        return "integer codes";
    if (strcmp(quantity, "magnitude") == 0)
        return NULL;
    if (strcmp(quantity, "complex") != 0)
        return *quantity ? quantity : "values of an unknown scale";
    return description_has(head, "combine", "cross") ||
                   strcmp(member_text(settings, "average_mode"), "pulse-pair") == 0
               ? "products of bins"
               : NULL;
}

int recording_check_bins(const struct opened_file *opened, const struct source_request *request,
                         struct error *error)
{
    const json_t *head = opened->sidecar.head;
    const json_t *axis = json_object_get(head, "axis");

    if (!opened->sidecar.file || !description_is_pipeline(head))
        return 0;
    const char *unlike = unlike_bins(head, &opened->sidecar.geometry);
    bool is_plain = strcmp(member_text(axis, "unit"), "bin") == 0 &&
                    member_number(axis, "first") == 0 && !json_object_get(axis, "edges");

    if (unlike)
        return error_set(error, -EINVAL,
                         "transform = none reads a file as magnitudes or complex bins, and this "
                         "result holds %s; store it with scale = magnitude, or " TREE_REMEDY,
                         unlike);
    if (request->places_bins && (!is_plain || description_inherited(head, "normalize", "none")))
        return error_set(error, -EINVAL,
                         "span and bands need the axis and the window of this result, which a "
                         "file does not pass on; pick by index with --bins, or " TREE_REMEDY);
    if (!is_plain)
        print_message("%s: its axis is not passed on, so the result's bins are only numbered",
                      opened->name);
    return 0;
}

int recording_open(struct opened_file *opened, const struct source_request *request,
                   struct error *error)
{
    const struct sidecar_reader *sidecar = &opened->sidecar;
    struct format recorded = sidecar->geometry.format;
    bool is_signal = request->joins_lines && sidecar->geometry.samples == 1; /* a level over time */
    int result = 0;

    if (is_in(opened, "npy", "npy"))
        result = skip_array_header(opened->file, sidecar, error);
    if (recording_is_plain(opened))
        opened->bytes = infile_left(opened->file);
    else if (!is_in(opened, "hdf5", "mat"))
        result = take_stored_format(opened, error);
    if (result == 0)
        result = check_size(opened, error);
    if (result < 0)
        return result;
    json_decref(opened->metadata.decode);
    describe(&opened->metadata, sidecar);
    if (strcmp(member_text(sidecar->head, "kind"), "input") == 0)
        take_decoding(opened, recorded);
    else if (request->takes_bins && description_line_seconds(sidecar->head) > 0)
        opened->metadata.line_rate = 1 / description_line_seconds(sidecar->head);
    else if (is_signal && description_line_seconds(sidecar->head) > 0)
        opened->metadata.sample_rate = 1 / description_line_seconds(sidecar->head);
    if (opened->metadata.decode && sidecar->frames_of_other_settings)
        print_message(
            "%s: its input was changed live, so its JSON may have the wrong decoding or rates for "
            "%" PRIu64 " of its frames: those with a \"generation\"",
            opened->name, sidecar->frames_of_other_settings);
    opened->bytes = sidecar->data_bytes;
    if (recording_is_plain(opened))
        infile_mark_samples(opened->file, opened->bytes);
    /* The result of a large 2-D array is one frame, and is cut up as that array was. */
    if (sidecar->longest_frame > sidecar->geometry.lines) {
        opened->metadata.framing = FRAMING_LINES;
        opened->metadata.frame_lines = 0;
        opened->metadata.missed_at_end = 0;
        sidecar_close(&opened->sidecar);
    }
    return 0;
}

static bool has_sidecar(const char *path, size_t length, const char *suffix,
                        char json_path[PATH_MAX], struct stat *status)
{
    return path_join(json_path, path, length, suffix, &(struct error){""}) == 0 &&
           stat(json_path, status) == 0 && S_ISREG(status->st_mode);
}

int recording_find(struct opened_file *opened, const char *path, struct error *error)
{
    size_t stem = sigmf_stem_length(path);
    char json_path[PATH_MAX];
    struct stat status;

    if (stem ? !has_sidecar(path, stem, SIGMF_META_SUFFIX SIDECAR_SUFFIX, json_path, &status) &&
                   !has_sidecar(path, stem, SIGMF_DATA_SUFFIX SIDECAR_SUFFIX, json_path, &status)
             : path_is_dash(path) || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
                   !has_sidecar(path, strlen(path), SIDECAR_SUFFIX, json_path, &status))
        return 0;
    FILE *file = fopen(json_path, "re");
    int result =
        file ? sidecar_open(&opened->sidecar, file, error) : error_from_errno(error, "cannot open");

    opened->json = status;
    if (result < 0)
        error_prefix(error, "%s", json_path);
    if (result == 0)
        print_message("%s is ignored: it is not JSON, in UTF-8, that sigpipe wrote", json_path);
    if (result > 0 && json_array_size(json_object_get(opened->sidecar.head, "doubt")))
        return error_set(
            error, -EBADMSG,
            "it holds frames that are in doubt, since their engine failed a self-test; "
            "its JSON lists them under \"doubt\". To use them all the same, remove that member");
    return result < 0 ? result : 0;
}
