/* Reads SigMF pairs: NAME.sigmf-meta says what NAME.sigmf-data holds. */
#include "client/cli/members.h"
#include "client/cli/paths.h"
#include "client/files/json_scan.h"
#include "client/files/types/file_type.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define META_SUFFIX ".sigmf-meta"
#define DATA_SUFFIX ".sigmf-data"

/* The data file, and its bytes that are not samples. */
struct dataset {
    char path[PATH_MAX];
    uint64_t header;
    uint64_t trailer;
};

/* Annotations can be most of the file, and are passed over. */
static bool is_used(const char *key)
{
    return strcmp(key, "global") == 0 || strcmp(key, "captures") == 0;
}

/* Leaves `*value` alone where the key is missing or null. */
static int get_number(const json_t *object, const char *key, double *value, struct error *error)
{
    const json_t *member = json_object_get(object, key);

    if (!member || json_is_null(member))
        return 0;
    if (!json_is_number(member))
        return error_set(error, -EBADMSG, "%s must be a number, without quotes", key);
    *value = json_number_value(member);
    return 0;
}

static int get_count(const json_t *object, const char *key, uint64_t *count, struct error *error)
{
    double value = (double)*count;
    int result = get_number(object, key, &value, error);

    if (result < 0)
        return result;
    if (value < 0 || value >= 0x1p63 || value != floor(value))
        return error_set(error, -EBADMSG, "%s must be a whole number from 0, not %g", key, value);
    *count = (uint64_t)value;
    return 0;
}

static int read_global(const json_t *global, struct metadata *metadata, struct dataset *data,
                       struct error *error)
{
    const char *datatype = member_text(global, "core:datatype");
    uint64_t channels = 1;

    if (!*datatype)
        return error_set(error, -EBADMSG, "\"global\" has no core:datatype");
    if (json_is_true(json_object_get(global, "core:metadata_only")))
        return error_set(error, -ENODATA, "core:metadata_only says that there are no samples");
    if (format_parse(datatype, &metadata->format, error) < 0) {
        error_prefix(error, "core:datatype");
        return -EBADMSG;
    }
    if (get_count(global, "core:num_channels", &channels, error) < 0 ||
        get_count(global, "core:trailing_bytes", &data->trailer, error) < 0 ||
        get_number(global, "core:sample_rate", &metadata->sample_rate, error) < 0)
        return -EBADMSG;
    if (channels < 1 || channels > LIMIT_CHANNELS)
        return error_set(error, -EBADMSG, "core:num_channels must be from 1 to %d", LIMIT_CHANNELS);
    if (metadata->sample_rate < 0)
        return error_set(error, -EBADMSG, "core:sample_rate cannot be negative");
    metadata->has_format = true;
    metadata->has_layout = true;
    metadata->channels = (uint32_t)channels;
    metadata_set_full_scale(metadata);
    return 0;
}

struct capture {
    uint64_t start;
    uint64_t header_bytes;
    uint64_t dropped; /* samples of the original stream before it that the file does not have */
    double frequency;
};

/* What a capture does not state carries on from the one before, which `capture` holds. */
static int read_capture(const json_t *object, struct capture *capture, struct error *error)
{
    uint64_t index = 0;

    capture->start = 0;
    capture->header_bytes = 0;
    if (get_count(object, "core:sample_start", &capture->start, error) < 0 ||
        get_count(object, "core:header_bytes", &capture->header_bytes, error) < 0 ||
        get_number(object, "core:frequency", &capture->frequency, error) < 0 ||
        get_count(object, "core:global_index", &index, error) < 0)
        return -EBADMSG;
    if (json_is_number(json_object_get(object, "core:global_index")))
        capture->dropped = index - capture->start;
    return 0;
}

/* What keeps a capture from being read as more of the same signal, or NULL. */
static const char *find_break(const struct capture *first, const struct capture *capture,
                              size_t index)
{
    if (capture->header_bytes && (index || capture->start))
        return "has a header amid the samples (core:header_bytes)";
    if (capture->frequency != first->frequency)
        return "is tuned to another core:frequency";
    if (capture->dropped != first->dropped)
        return "follows a gap (core:global_index)";
    return NULL;
}

static int read_captures(const json_t *captures, struct metadata *metadata, struct dataset *data,
                         struct error *error)
{
    struct capture first = {0};
    struct capture capture = {0};
    const json_t *object;
    size_t i;

    if (captures && !json_is_array(captures))
        return error_set(error, -EBADMSG, "\"captures\" must be a list");
    json_array_foreach (captures, i, object) {
        if (read_capture(object, &capture, error) < 0)
            return -EBADMSG;
        if (i == 0)
            first = capture;
        const char *cause = find_break(&first, &capture, i);

        if (cause)
            return error_set(error, -EBADMSG,
                             "capture %zu, from sample %" PRIu64 ", %s, so the captures are not "
                             "one signal; save each as a recording of its own",
                             i, capture.start, cause);
    }
    metadata->center_frequency = first.frequency;
    data->header = first.header_bytes;
    return 0;
}

/* core:dataset names a file of another kind, in the same directory. */
static int find_data(const char *meta_path, const json_t *global, char path[PATH_MAX],
                     struct error *error)
{
    const char *dataset = member_text(global, "core:dataset");

    if (!*dataset)
        return path_join(path, meta_path, strlen(meta_path) - strlen(META_SUFFIX), DATA_SUFFIX,
                         error);
    if (strchr(dataset, '/'))
        return error_set(error, -EBADMSG, "core:dataset must name a file beside the metadata");
    return path_join(path, meta_path, (size_t)(basename(meta_path) - meta_path), dataset, error);
}

static int open_data(struct opened_file *opened, const struct dataset *data, struct error *error)
{
    int result = infile_open(data->path, &opened->file, error);

    if (result == 0)
        result = infile_skip(opened->file, data->header, "core:header_bytes", error);
    if (result < 0)
        return result;
    opened->bytes = infile_left(opened->file);
    if (data->trailer && (!opened->file->seekable || data->trailer > opened->bytes))
        return error_set(error, -EBADMSG, "core:trailing_bytes needs a file at least that long");
    opened->bytes -= data->trailer;
    infile_mark_samples(opened->file, opened->bytes);
    return 0;
}

static int read_meta(struct opened_file *opened, const char *path, struct dataset *data,
                     struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return error_from_errno(error, "cannot open");
    json_t *meta = json_object();
    int result = scan_document(file, is_used, meta, &(off_t){0}, error);
    const json_t *global = json_object_get(meta, "global");

    fstat(fileno(file), &opened->companion);
    fclose(file);
    if (result == 0)
        result = read_global(global, &opened->metadata, data, error);
    if (result == 0)
        result = read_captures(json_object_get(meta, "captures"), &opened->metadata, data, error);
    if (result == 0)
        result = find_data(path, global, data->path, error);
    json_decref(meta);
    return result;
}

int sigmf_open(struct opened_file *opened, const char *path, struct error *error)
{
    bool suffixed = path_ends_with(path, META_SUFFIX) || path_ends_with(path, DATA_SUFFIX);
    size_t stem = strlen(path) - (suffixed ? strlen(META_SUFFIX) : 0);
    struct dataset data = {0};
    char meta_path[PATH_MAX];
    int result = path_join(meta_path, path, stem, META_SUFFIX, error);

    if (result < 0)
        return result;
    if (!suffixed && (path_is_dash(path) || access(path, F_OK) == 0 || access(meta_path, F_OK) < 0))
        return 0;
    result = read_meta(opened, meta_path, &data, error);
    const char *culprit = result < 0 ? meta_path : data.path;

    if (result == 0)
        result = open_data(opened, &data, error);
    if (result < 0 && strcmp(culprit, path) != 0)
        error_prefix(error, "%s", culprit);
    return result < 0 ? result : 1;
}
