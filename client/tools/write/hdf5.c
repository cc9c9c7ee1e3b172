/*
 * sigpipe-write-hdf5. The library writes a draft in memory, with a hole where the frames lie in the
 * real file, and what stands before the hole is copied there. So the library never meets a full
 * disk, and the real file is never locked or half updated.
 */
#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/files/write/output.h"
#include "client/tools/write/dataset.h"
#include "client/tools/write/serve.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARRAY_NAME "data"
#define BLOCK_BYTES (64 * KIB)

struct draft {
    const struct contents *contents;
    int fd;
    char path[sizeof "/proc/self/fd/2147483647"];
    hid_t file; /* closing it closes all that is open in it */
    hid_t array;
    int failure; /* the first */
    struct error *error;
};

static herr_t note_failure(hid_t stack, void *context)
{
    struct draft *draft = context;
    int number = errno == EFBIG ? EFBIG : EIO;

    (void)stack;
    if (!draft->failure)
        draft->failure = error_set(draft->error, -number, "cannot write %s: libhdf5 failed: %s",
                                   draft->contents->file.name, strerror(number));
    return 0;
}

/* Everything new goes to a multiple of `alignment`. Only this driver opens a file with no name. */
static void open_draft(struct draft *draft, bool is_new, hsize_t alignment)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);

    H5Pset_fapl_stdio(access);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    H5Pset_alignment(access, 1, alignment);
    H5Pset_meta_block_size(access, 0);
    H5Pset_small_data_block_size(access, 0);
    H5Pset_sieve_buf_size(access, 0);
    draft->file = is_new ? H5Fcreate(draft->path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                         : H5Fopen(draft->path, H5F_ACC_RDWR, access);
    H5Pclose(access);
    if (!is_new)
        draft->array = H5Dopen2(draft->file, ARRAY_NAME, H5P_DEFAULT);
}

/* Text of variable length has no limit, and h5py gives it as a str. */
static void add_text(hid_t dataset, const char *name, const char *text)
{
    hid_t type = H5Tcopy(H5T_C_S1);

    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    dataset_add_attribute(dataset, name, type, &text);
    H5Tclose(type);
}

static void add_json(const struct draft *draft, const char *name, const json_t *stream,
                     const char *member)
{
    char *text = json_dumps(json_object_get(stream, member), 0);

    if (text)
        add_text(draft->array, name, text);
    free(text);
}

static void add_attributes(const struct draft *draft)
{
    static const char *const numbers[] = {"sample_rate", "center_frequency"};
    const json_t *description = draft->contents->description;
    struct error columns;

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        double value = input_number(description, numbers[i]);

        if (value != 0)
            dataset_add_attribute(draft->array, numbers[i], H5T_NATIVE_DOUBLE, &value);
    }
    if (contents_columns(draft->contents, &columns))
        add_text(draft->array, "columns", columns.text);
    if (contents_channels(draft->contents))
        add_text(draft->array, "channel_names", contents_channels(draft->contents));
    add_text(draft->array, "software", "sigpipe " SIGPIPE_VERSION);
    add_json(draft, "settings", description, "settings");
    add_json(draft, "input_settings", json_object_get(description, "input"), "settings");
    add_json(draft, "lineage", json_object_get(description, "input"), "lineage");
}

static hid_t add_positions(const struct draft *draft, const struct dimension *dimension,
                           uint64_t count)
{
    struct npy_header positions = {'f', sizeof(double), .dimensions = 1, .shape = {count}};
    hid_t dataset = dataset_create(draft->file, dimension->name, &positions, NULL);

    if (*dimension->unit)
        add_text(dataset, "units", dimension->unit);
    return dataset;
}

static hid_t attach_scale(const struct draft *draft, uint32_t axis)
{
    const struct dimension *dimension = &draft->contents->dimensions[axis];
    hid_t scale = add_positions(draft, dimension, draft->contents->array.shape[axis]);

    H5DSset_scale(scale, dimension->name);
    H5DSattach_scale(draft->array, scale, axis);
    return scale;
}

/* A list with no detection still has its frames, so that no reader needs a case for it. */
static bool has_growing_scale(const struct contents *contents)
{
    return contents->dimensions[growing_axis(contents)].has_scale && contents->has_tail &&
           (contents->bytes || description_is_list(contents->description));
}

static void draft_head(struct draft *draft)
{
    static const char *const h5py_parts[] = {"r", "i"};
    const struct contents *contents = draft->contents;
    const struct outfile file = {contents->file.name, .fd = draft->fd};
    const struct dimension *beside = contents->beside;
    uint64_t scales_at[NPY_MAX_DIMENSIONS] = {0};
    uint64_t beside_at[DIMENSIONS_BESIDE] = {0};

    open_draft(draft, true, 1);
    draft->array = dataset_create(draft->file, ARRAY_NAME, &contents->array, h5py_parts);
    add_attributes(draft);
    for (uint32_t axis = 0; axis < contents->array.dimensions; axis++) {
        H5DSset_label(draft->array, axis, contents->dimensions[axis].name);
        if (axis != growing_axis(contents) && contents->dimensions[axis].has_scale)
            scales_at[axis] = dataset_allocate(attach_scale(draft, axis));
    }
    for (size_t i = 0; i < DIMENSIONS_BESIDE; i++)
        if (beside[i].has_scale)
            beside_at[i] = dataset_allocate(add_positions(draft, &beside[i], beside[i].count));
    if (has_growing_scale(contents))
        attach_scale(draft, growing_axis(contents));
    H5Fclose(draft->file);
    for (uint32_t axis = 0; axis < contents->array.dimensions && !draft->failure; axis++)
        if (scales_at[axis])
            draft->failure =
                dimension_write(&contents->dimensions[axis], contents->array.shape[axis], &file,
                                scales_at[axis], draft->error);
    for (size_t i = 0; i < DIMENSIONS_BESIDE && !draft->failure; i++)
        if (beside_at[i])
            draft->failure =
                dimension_write(&beside[i], beside[i].count, &file, beside_at[i], draft->error);
}

/* With the head's length as the alignment, the frames get the place where they already are. */
static void draft_frames(struct draft *draft)
{
    const struct contents *contents = draft->contents;

    open_draft(draft, false, contents->job->offset);
    uint64_t offset = dataset_allocate(draft->array);

    H5Fclose(draft->file);
    if (!draft->failure && offset != contents->job->offset)
        draft->failure = error_set(draft->error, -EIO, "libhdf5 needs more room in the head of %s",
                                   contents->file.name);
}

/* The library forgets free room when it closes a file, so this follows the frames. */
static void write_growing_scale(struct draft *draft)
{
    const struct contents *contents = draft->contents;
    uint32_t axis = growing_axis(contents);
    const struct dimension *dimension = &contents->dimensions[axis];

    open_draft(draft, false, 1);
    uint64_t offset = dataset_allocate(H5Dopen2(draft->file, dimension->name, H5P_DEFAULT));

    H5Fclose(draft->file);
    if (!draft->failure)
        draft->failure = dimension_write(dimension, contents->array.shape[axis], &contents->file,
                                         offset, draft->error);
}

/* Only the blocks that differ, which as a rule is the first: long scales stay as they are. */
static int copy_head(const struct draft *draft)
{
    const struct contents *contents = draft->contents;
    char drafted[BLOCK_BYTES];
    char stored[BLOCK_BYTES];
    int result = 0;

    for (uint64_t at = 0; at < contents->job->offset && result == 0; at += BLOCK_BYTES) {
        size_t wanted = min_u64(BLOCK_BYTES, contents->job->offset - at);
        ssize_t bytes = pread(draft->fd, drafted, wanted, (off_t)at);

        if (bytes < 0)
            return error_from_errno(draft->error, "cannot read a file in memory");
        if (pread(contents->file.fd, stored, (size_t)bytes, (off_t)at) != bytes ||
            memcmp(drafted, stored, (size_t)bytes) != 0)
            result = outfile_write_at(&contents->file, drafted, (size_t)bytes, at, draft->error);
    }
    return result;
}

static int write_hdf5(const struct contents *contents, struct error *error)
{
    struct draft draft = {contents, memfd_create("draft", MFD_CLOEXEC), .error = error};

    if (draft.fd < 0)
        return error_from_errno(error, "cannot make a file in memory");
    snprintf(draft.path, sizeof draft.path, "/proc/self/fd/%d", draft.fd);
    H5Eset_auto2(H5E_DEFAULT, note_failure, &draft);
    draft_head(&draft);
    if (!draft.failure && contents->bytes)
        draft_frames(&draft);
    if (!draft.failure && contents->bytes && has_growing_scale(contents))
        write_growing_scale(&draft);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    int result = draft.failure ? draft.failure : contents_settle(contents, error);

    if (result == 0)
        result = copy_head(&draft);
    close(draft.fd);
    return result;
}

int main(void)
{
    H5dont_atexit(); /* which can crash on a file that failed to close */
    return serve(write_hdf5);
}
