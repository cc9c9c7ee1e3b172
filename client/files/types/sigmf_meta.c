/* Reads SigMF's metadata, and checks that its captures are one signal. */
#include "client/files/types/sigmf_meta.h"

#include "client/cli/members.h"
#include "client/files/json_scan.h"
#include "common/text/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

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
    if (value < 0 || value > 0x1p64 || value != floor(value))
        return error_set(error, -EBADMSG, "%s must be a whole number from 0, not %g", key, value);
    *count = value == 0x1p64 ? UINT64_MAX : (uint64_t)value;
    return 0;
}

/* None of these changes what the samples are, but in the ways that this file allows for. */
static bool is_known_extension(const char *name)
{
    static const char *const known[] = {"adsb",     "antenna",      "capture_details",
                                        "sdrangel", "signal",       "sigpipe",
                                        "spatial",  "traceability", "wifi"};

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i]) == 0)
            return true;
    return false;
}

/* Before version 1 this was an object, with "optional" or a version for each name. */
static int check_extensions(const json_t *global, struct error *error)
{
    const char *unknown = NULL;
    const char *name;
    json_t *version;

    FOR_EACH_ITEM (extension, global, "core:extensions")
        if (json_is_false(json_object_get(extension, "optional")) &&
            !is_known_extension(member_text(extension, "name")))
            unknown = member_text(extension, "name");
    json_object_foreach (json_object_get(global, "core:extensions"), name, version)
        if (json_is_string(version) && strcmp(json_string_value(version), "optional") != 0 &&
            !is_known_extension(name))
            unknown = name;
    if (!unknown)
        return 0;
    return error_set(error, -EBADMSG,
                     "core:extensions says that it cannot be read without '%.64s', which sigpipe "
                     "does not know; if its samples do not depend on that, mark it as optional",
                     unknown);
}

static int read_dataset(const json_t *global, struct sigmf_dataset *dataset, struct error *error)
{
    const char *name = member_text(global, "core:dataset");

    if (!*name && json_is_true(json_object_get(global, "core:metadata_only")))
        return error_set(error, -ENODATA, "core:metadata_only says that there are no samples");
    if (strchr(name, '/') || strlen(name) >= sizeof dataset->name)
        return error_set(error, -EBADMSG, "core:dataset must name a file beside the metadata");
    memcpy(dataset->name, name, strlen(name) + 1);
    return get_count(global, "core:trailing_bytes", &dataset->trailer, error);
}

static int read_global(const json_t *global, struct metadata *metadata, struct error *error)
{
    const char *datatype = member_text(global, "core:datatype");
    uint64_t channels = 1;
    uint64_t bits = 0;

    if (!*datatype)
        return error_set(error, -EBADMSG, "\"global\" has no core:datatype");
    if (format_parse(datatype, &metadata->format, error) < 0)
        return error_set(error, -EBADMSG, "core:datatype '%.64s' is not one that SigMF defines",
                         datatype);
    if (get_count(global, "core:num_channels", &channels, error) < 0 ||
        get_count(global, "sdrangel:rx_bits", &bits, error) < 0 ||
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
    /* SDRangel stores its 24 bits low in 32. */
    if (bits && bits < format_value_bits(metadata->format) && metadata->format.type == SAMPLE_S32)
        metadata->format_bits = (uint32_t)bits;
    return 0;
}

struct capture {
    uint64_t start;
    uint64_t header_bytes;
    uint64_t dropped; /* samples of the original stream before it that the file does not have */
    double frequency;
    double rate; /* which SigMF has only in "global", and so vendors in keys of their own */
    const char *rate_key;
};

static void note_rate(const char *key, const json_t *value, struct capture *capture)
{
    static const char *const names[] = {"sample_rate", "samp_rate", "sampling_rate", "rate", "fs"};
    const char *colon = strrchr(key, ':');
    double rate =
        json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);

    for (size_t i = 0; i < COUNT_OF(names) && rate > 0; i++) {
        if (text_is_like(text_of(colon ? colon + 1 : key), text_of(names[i]))) {
            capture->rate = rate;
            capture->rate_key = key;
        }
    }
}

/* What a capture does not state carries on from the one before, which `capture` holds. */
static int read_capture(const json_t *object, struct scan *exact, struct capture *capture,
                        struct error *error)
{
    uint64_t index = 0;
    uint64_t whole[2] = {0};
    const char *key;
    json_t *value;

    capture->start = 0;
    capture->header_bytes = 0;
    if (get_count(object, "core:sample_start", &capture->start, error) < 0 ||
        get_count(object, "core:header_bytes", &capture->header_bytes, error) < 0 ||
        get_number(object, "core:frequency", &capture->frequency, error) < 0 ||
        get_count(object, "core:global_index", &index, error) < 0)
        return -EBADMSG;
    /* A real rounds an index past 2^53, so those written as integers are read again. */
    if (exact->file &&
        scan_counts(exact, (const char *const[]){"core:sample_start", "core:global_index", NULL},
                    (uint64_t *const[]){&whole[0], &whole[1]}, error) <= 0)
        exact->file = NULL;
    if (json_is_number(json_object_get(object, "core:global_index")))
        capture->dropped = exact->file ? whole[1] - whole[0] : index - capture->start;
    json_object_foreach ((json_t *)object, key, value) {
        const char *inner_key;
        json_t *inner;

        note_rate(key, value, capture);
        json_object_foreach (value, inner_key, inner)
            note_rate(inner_key, inner, capture);
    }
    return 0;
}

/* What keeps a capture from being read as more of the same signal, or NULL. */
static const char *find_break(const struct capture *first, const struct capture *capture,
                              bool is_first, const char **key)
{
    const struct {
        bool breaks;
        const char *cause;
        const char *key;
    } breaks[] = {
        {capture->header_bytes && !is_first, "has a header amid the samples", "core:header_bytes"},
        {capture->frequency != first->frequency, "is tuned to another frequency", "core:frequency"},
        {capture->dropped != first->dropped, "follows a gap", "core:global_index"},
        {capture->rate != first->rate, "has another rate", capture->rate_key},
    };

    for (size_t i = 0; i < COUNT_OF(breaks); i++) {
        *key = breaks[i].key;
        if (breaks[i].breaks)
            return breaks[i].cause;
    }
    return NULL;
}

/* Samples are numbered from `offset`. Captures that end before that are of an earlier file. */
static int read_captures(const json_t *captures, struct scan *exact, uint64_t offset,
                         struct metadata *metadata, struct sigmf_dataset *dataset,
                         struct error *error)
{
    struct capture capture = {.rate = metadata->sample_rate};
    struct capture first = capture;
    const json_t *object;
    const char *key;
    size_t i;

    if (captures && !json_is_array(captures))
        return error_set(error, -EBADMSG, "\"captures\" must be a list");
    /* Some writers number each file's captures from 0 all the same. */
    if (member_number(json_array_get(captures, 0), "core:sample_start") < (double)offset &&
        member_number(json_array_get(captures, json_array_size(captures) - 1),
                      "core:sample_start") < (double)offset)
        offset = 0;
    json_array_foreach (captures, i, object) {
        if (read_capture(object, exact, &capture, error) < 0)
            return -EBADMSG;
        if (i == 0 || capture.start <= offset)
            first = capture;
        const char *cause = find_break(&first, &capture, capture.start <= offset, &key);

        if (cause && !dataset->has_sidecar)
            return error_set(error, -EBADMSG,
                             "capture %zu, from sample %" PRIu64 ", %s (%.64s), so the captures "
                             "are not one signal; save each as a recording of its own",
                             i, capture.start, cause, key);
    }
    if (metadata->sample_rate == 0 && first.rate_key && strstr(first.rate_key, "sample_rate"))
        metadata->sample_rate = first.rate;
    metadata->center_frequency = first.frequency;
    dataset->header = first.header_bytes;
    return 0;
}

int sigmf_read_meta(FILE *file, struct metadata *metadata, struct sigmf_dataset *dataset,
                    struct error *error)
{
    json_t *meta = json_object();
    off_t captures_at = 0;
    int result = scan_foreign_document(file, is_used, meta, "captures", &captures_at, error);
    struct scan exact = {0};
    const json_t *global = json_object_get(meta, "global");
    uint64_t offset = 0;

    if (result == 0)
        result = read_global(global, metadata, error);
    if (result == 0)
        result = check_extensions(global, error);
    if (result == 0)
        result = read_dataset(global, dataset, error);
    if (result == 0)
        result = get_count(global, "core:offset", &offset, error);
    if (result == 0 &&
        (fseeko(file, captures_at, SEEK_SET) < 0 || scan_enter(file, '[', &exact, error) < 0))
        exact.file = NULL;
    if (result == 0)
        result = read_captures(json_object_get(meta, "captures"), &exact, offset, metadata, dataset,
                               error);
    json_decref(meta);
    return result;
}
