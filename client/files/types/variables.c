/* Picks the arrays of a TIFF, .mat, HDF5 or .npz file, and makes channels of several. */
#include "client/cli/members.h"
#include "client/files/read/interleave.h"
#include "client/files/types/array.h"
#include "client/files/types/catalog.h"
#include "client/files/types/sigmf.h"
#include "common/text/text.h"

#include <ctype.h>

#define LIMIT_VARIABLES 64 /* each may have a process */
#define LIST_BYTES 480     /* of a message */

struct chosen {
    const json_t *arrays[LIMIT_VARIABLES];
    size_t count;
};

static struct stored_array describe(const json_t *entry)
{
    struct stored_array array = {
        .header = {.kind = *member_text(entry, "kind"),
                   .item_bytes = (uint32_t)member_count(entry, "item_bytes"),
                   .big_endian = json_is_true(json_object_get(entry, "big_endian")),
                   .fortran_order = json_is_true(json_object_get(entry, "fortran_order")),
                   .items = 1},
        .is_image = json_is_true(json_object_get(entry, "is_image")),
        .is_matlab = json_is_true(json_object_get(entry, "is_matlab")),
    };

    FOR_EACH_ITEM (length, entry, "shape")
        if (array.header.dimensions < NPY_MAX_DIMENSIONS)
            array.header.items *= array.header.shape[array.header.dimensions++] =
                (uint64_t)json_integer_value(length);
    return array;
}

static bool may_hold_samples(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "is_nested")) ||
           (json_object_get(entry, "shape") && describe(entry).header.items != 1 &&
            !json_is_true(json_object_get(entry, "is_axis")));
}

static const char *list_arrays(const json_t *content, struct error *list)
{
    char shape[SHAPE_TEXT_BYTES];

    *list->text = '\0';
    FOR_EACH_ITEM (entry, content, "arrays") {
        struct stored_array array = describe(entry);

        if (strlen(list->text) > LIST_BYTES) {
            error_format(list, "%s and more", list->text);
            break;
        }
        if (may_hold_samples(entry))
            error_format(list, "%s%s%.80s %s", list->text, *list->text ? ", " : "",
                         member_text(entry, "name"),
                         json_object_get(entry, "shape") ? array_shape_text(&array.header, shape)
                                                         : "(not a plain array)");
    }
    return *list->text ? list->text : "no array of numbers";
}

static const json_t *find_array(const json_t *content, struct text name)
{
    text_skip(&name, "/");
    FOR_EACH_ITEM (entry, content, "arrays") {
        const char *own = member_text(entry, "name");

        if (strlen(own) == text_length(name) && memcmp(own, name.start, strlen(own)) == 0)
            return entry;
    }
    return NULL;
}

static int choose_named(const json_t *content, const char *names, struct chosen *choice,
                        struct error *error)
{
    struct text rest = text_of(names);
    struct error list;

    if ((choice->arrays[0] = find_array(content, rest))) {
        choice->count = 1;
        return 0;
    }
    while (!text_is_empty(rest)) {
        struct text name = text_trim(text_take(&rest, ","));

        if (choice->count == LIMIT_VARIABLES)
            return error_set(error, -EINVAL, "--variable takes up to %d arrays", LIMIT_VARIABLES);
        if (!(choice->arrays[choice->count++] = find_array(content, name)))
            return error_set(error, -EINVAL, "it has no array '%.*s'; it holds %s",
                             TEXT_QUOTED(name), list_arrays(content, &list));
    }
    return 0;
}

static int choose_the_only(const json_t *content, struct chosen *choice, struct error *error)
{
    struct error list;
    size_t count = 0;

    choice->count = 1;
    /* What sigpipe wrote has its axes beside the samples. */
    if (find_array(content, text_of("settings.slots")) &&
        (choice->arrays[0] = find_array(content, text_of("data"))))
        return 0;
    if (json_is_true(json_object_get(content, "are_channels"))) {
        choice->count = 0;
        FOR_EACH_ITEM (entry, content, "arrays")
            if (choice->count < LIMIT_VARIABLES)
                choice->arrays[choice->count++] = entry;
        return 0;
    }
    FOR_EACH_ITEM (entry, content, "arrays")
        if (may_hold_samples(entry) && !count++)
            choice->arrays[0] = entry;
    if (count == 1)
        return 0;
    if (count == 0)
        return error_set(error, -ENODATA, "it holds no array of numbers");
    return error_set(error, -EINVAL, "it holds %zu arrays; choose with --variable from %s", count,
                     list_arrays(content, &list));
}

/* Whether its letters, in any case, end with these; and for a short name, are these. */
static bool is_called(const char *name, const char *letters)
{
    const char *at = name + strlen(name);
    size_t left = strlen(letters);

    while (left && at > name &&
           (!isalpha((unsigned char)at[-1]) || tolower(at[-1]) == letters[left - 1]))
        left -= isalpha((unsigned char)*--at) != 0;
    return !left && (strlen(letters) > 2 || at == name || strchr("/.@", at[-1]));
}

/* The length of the groups, structures or array that `name` shares with the array `owner`. */
static size_t shared_path(const char *name, const char *owner)
{
    size_t shared = 0;

    for (size_t i = 0; name[i]; i++) {
        if (strchr("/.@", name[i]) && strchr("/.", owner[i]))
            shared = i + 1;
        if (name[i] != owner[i])
            break;
    }
    return shared;
}

/* The number nearest to the array. 0: there is none, or several that differ. */
static double find_number(const json_t *content, const json_t *array, const char *const *names)
{
    const char *owner = member_text(array, "name");
    size_t nearest = 0;
    double found = 0;

    FOR_EACH_ITEM (entry, content, "arrays") {
        const char *name = member_text(entry, "name");
        double value = member_number(entry, "value");

        for (const char *const *known = names; *known && value != 0; known++) {
            if (!is_called(name, *known))
                continue;
            size_t shared = shared_path(name, owner);

            if (found == 0 || shared > nearest)
                found = value;
            else if (shared == nearest && found != value)
                found = NAN;
            nearest = max_u64(nearest, shared);
        }
    }
    return isnan(found) ? 0 : found;
}

static void take_rates(struct opened_file *opened, const json_t *content, const json_t *array,
                       const struct source_request *request)
{
    static const char *const rates[] = {
        "fs", "samplerate", "samplingrate", "samplingfrequency", "sampleratehz", NULL};
    static const char *const centers[] = {"centerfrequency", "centrefrequency", NULL};

    opened_infer_rate(opened, request, find_number(content, array, rates));
    if (opened->metadata.sample_rate > 0 &&
        !settings_given(&request->input->base, "center_frequency"))
        opened->metadata.center_frequency = find_number(content, array, centers);
}

static int read_stored(const struct catalog *catalog, const json_t *entry,
                       struct opened_file *opened, struct stored_array *array, struct error *error)
{
    const char *name = member_text(entry, "name");

    *array = describe(entry);
    if (*member_text(entry, "problem"))
        return error_set(error, -EBADMSG, "%s cannot be read: %s", name,
                         member_text(entry, "problem"));
    int result = array_check(&array->header, error);

    if (result < 0)
        return result;
    return catalog_read(catalog, entry, array->header.items * array->header.item_bytes, opened,
                        error);
}

/* Gives a channel's items in C order, and its shape with a row or a column made one axis. */
static int read_channel(const struct catalog *catalog, const json_t *entry,
                        const struct source_request *request, struct opened_file *channel,
                        struct stored_array *array, struct error *error)
{
    struct npy_header *header = &array->header;
    int result = read_stored(catalog, entry, channel, array, error);

    if (result < 0)
        return result;
    if (request->transpose)
        array_transpose(header);
    result = array_reorder(channel, header, error);
    if (header->dimensions == 2 && !array->is_image &&
        min_u64(header->shape[0], header->shape[1]) == 1) {
        header->dimensions = 1;
        header->shape[0] = header->items;
        header->shape[1] = 0;
    }
    return result;
}

static bool are_alike(const struct npy_header *a, const struct npy_header *b)
{
    return a->kind == b->kind && a->item_bytes == b->item_bytes && a->big_endian == b->big_endian &&
           memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

static int read_channels(const struct catalog *catalog, const struct chosen *choice,
                         const struct source_request *request, struct opened_file *opened,
                         struct stored_array *all, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < choice->count && result == 0; i++) {
        struct opened_file channel = {.name = opened->name};
        struct stored_array array;

        result = read_channel(catalog, choice->arrays[i], request, &channel, &array, error);
        if (result == 0 && i == 0) {
            *all = array;
            result = opened_add_filter(
                opened, interleave_new(choice->count, array.header.item_bytes), error);
        }
        if (result == 0 && (!are_alike(&array.header, &all->header) ||
                            array.header.dimensions == NPY_MAX_DIMENSIONS))
            result = error_set(
                error, -EINVAL, "%s and %s differ in shape or type, so they cannot be channels",
                member_text(choice->arrays[0], "name"), member_text(choice->arrays[i], "name"));
        if (result == 0)
            interleave_add(opened->samples, channel.samples);
        else
            opened_close(&channel);
    }
    if (result < 0)
        return result;
    all->header.shape[all->header.dimensions++] = all->channels = (uint32_t)choice->count;
    all->header.items *= choice->count;
    return 0;
}

static int open_chosen(const struct catalog *catalog, struct opened_file *opened,
                       const struct source_request *request, struct error *error)
{
    struct chosen choice = {0};
    struct stored_array array = {0};
    int result = request->variable
                     ? choose_named(catalog->content, request->variable, &choice, error)
                     : choose_the_only(catalog->content, &choice, error);

    if (result < 0)
        return result;
    result = choice.count == 1 ? read_stored(catalog, *choice.arrays, opened, &array, error)
                               : read_channels(catalog, &choice, request, opened, &array, error);
    if (result < 0)
        return result;
    take_rates(opened, catalog->content, *choice.arrays, request);
    return array_open(opened, array, request, error);
}

static bool holds_arrays(const json_t *content)
{
    FOR_EACH_ITEM (entry, content, "arrays")
        if (json_object_get(entry, "shape"))
            return true;
    return false;
}

static int open_with(enum program tool, struct opened_file *opened,
                     const struct source_request *request, struct error *error)
{
    struct catalog catalog;
    int result = catalog_open(&catalog, tool, opened, error);

    if (result == 0 && tool == PROGRAM_READ_ARCHIVE && !holds_arrays(catalog.content))
        result = sigmf_open_archive(&catalog, opened, error);
    else if (result == 0)
        result = open_chosen(&catalog, opened, request, error);
    catalog_close(&catalog);
    return result;
}

int archive_open(struct opened_file *opened, const struct source_request *request,
                 struct error *error)
{
    return open_with(PROGRAM_READ_ARCHIVE, opened, request, error);
}

/* Its library opens only what has a name. */
int hdf5_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    if (!opened->file->seekable)
        return error_set(error, -ESPIPE,
                         "this is HDF5, which is not read from a pipe; name its file");
    return open_with(PROGRAM_READ_HDF5, opened, request, error);
}

int mat_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    return open_with(PROGRAM_READ_MAT, opened, request, error);
}

int tiff_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    return open_with(PROGRAM_READ_TIFF, opened, request, error);
}
