/*
 * sigpipe-write-mat. libmatio begins the file, with the settings. It takes an array only whole, or
 * in chunks that may double the file's size, so the arrays are added here. MATLAB stores them first
 * axis fastest, and so they are reordered in blocks.
 */
#include "client/cli/members.h"
#include "client/files/read/fortran.h"
#include "client/files/write/output.h"
#include "client/tools/write/dataset.h"
#include "client/tools/write/serve.h"

#include <errno.h>
#include <libgen.h>
#include <matio.h>
#include <unistd.h>

#define BLOCK_BYTES (8 * MIB)
#define LEAST_RUN_BYTES (2 * KIB) /* shorter writes cost more than a copy does */
#define ELEMENT_ALIGNMENT 8
#define MOST_HEADER_WORDS 32

/* An array that waits in the spool, last axis fastest. Its rows are along `axis`. */
struct variable {
    const char *name;
    struct npy_header array;
    uint32_t axis;  /* any before it have one item */
    uint32_t parts; /* 2: all its real parts are stored before the imaginary ones */
};

struct mat_file {
    const struct contents *contents;
    bool is_hdf5; /* version 7.3, and not 5 */
    uint64_t end; /* of version 5 */
    unsigned char numbers[MIB];
};

struct number_type {
    char kind;
    uint32_t bytes;
    enum matio_classes class;
    enum matio_types type;
    const char *name;
};

static const struct number_type *type_of(const struct npy_header *array)
{
    static const struct number_type types[] = {{'u', 1, MAT_C_UINT8, MAT_T_UINT8, "uint8"},
                                               {'i', 1, MAT_C_INT8, MAT_T_INT8, "int8"},
                                               {'u', 2, MAT_C_UINT16, MAT_T_UINT16, "uint16"},
                                               {'i', 2, MAT_C_INT16, MAT_T_INT16, "int16"},
                                               {'u', 4, MAT_C_UINT32, MAT_T_UINT32, "uint32"},
                                               {'i', 4, MAT_C_INT32, MAT_T_INT32, "int32"},
                                               {'f', 4, MAT_C_SINGLE, MAT_T_SINGLE, "single"},
                                               {'f', 8, MAT_C_DOUBLE, MAT_T_DOUBLE, "double"},
                                               {'c', 8, MAT_C_SINGLE, MAT_T_SINGLE, "single"},
                                               {'c', 16, MAT_C_DOUBLE, MAT_T_DOUBLE, "double"}};
    const struct number_type *type = types;

    while (type->kind != array->kind || type->bytes != array->item_bytes)
        type++;
    return type;
}

static uint64_t row_bytes_of(const struct variable *variable)
{
    uint64_t bytes = variable->array.item_bytes;

    for (uint32_t axis = variable->axis + 1; axis < variable->array.dimensions; axis++)
        bytes *= variable->array.shape[axis];
    return bytes;
}

/* Some rows of a variable, which `reader` gives in MATLAB's order. */
struct block {
    struct infile spool;
    struct reader *reader;
};

/* With its axes reversed the array is in Fortran order, and that read in C order is MATLAB's. */
static int open_block(const struct mat_file *file, const struct variable *variable, uint64_t first,
                      uint64_t rows, struct block *block, struct error *error)
{
    uint64_t row_bytes = row_bytes_of(variable);
    struct npy_header reversed = {.item_bytes = variable->array.item_bytes / variable->parts};

    if (variable->parts == 2)
        reversed.shape[reversed.dimensions++] = 2;
    for (uint32_t axis = variable->array.dimensions - 1; axis > variable->axis; axis--)
        reversed.shape[reversed.dimensions++] = variable->array.shape[axis];
    reversed.shape[reversed.dimensions++] = rows;
    reversed.items = rows * row_bytes / reversed.item_bytes;
    block->spool = (struct infile){
        .fd = file->contents->frames.fd, .seekable = true, .start = first * row_bytes};
    block->reader = fortran_new(&block->spool, &reversed, BLOCK_BYTES);
    return block->reader ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int read_block(struct mat_file *file, const struct block *block, size_t bytes,
                      struct error *error)
{
    int64_t got = block->reader->read(block->reader, file->numbers, bytes, error);

    if (got < 0)
        error_prefix(error, "%s", file->contents->file.name);
    return got < 0 ? (int)got : 0;
}

static int fail(const struct contents *contents, struct error *error)
{
    errno = errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EACCES ? errno : EIO;
    return error_from_errno(error, "cannot write %s", contents->file.name);
}

/* In version 7.3 a variable is a dataset with its axes reversed. */
static int add_dataset(const struct contents *contents, const struct variable *variable,
                       uint64_t *offset, struct error *error)
{
    static const char *const parts[] = {"real", "imag"};
    const char *class = type_of(&variable->array)->name;
    struct npy_header reversed = variable->array;

    for (uint32_t axis = 0; axis < reversed.dimensions; axis++)
        reversed.shape[axis] = variable->array.shape[reversed.dimensions - 1 - axis];
    hid_t file = H5Fopen(contents->job->hidden, H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t dataset = dataset_create(file, variable->name, &reversed, parts);
    hid_t text = H5Tcopy(H5T_C_S1);

    H5Tset_size(text, strlen(class));
    dataset_add_attribute(dataset, "MATLAB_class", text, class);
    H5Tclose(text);
    *offset = dataset_allocate(dataset);
    bool failed = H5Dclose(dataset) < 0 || *offset == HADDR_UNDEF;

    return H5Fclose(file) < 0 || failed ? fail(contents, error) : 0;
}

static uint32_t *put_element(uint32_t *at, enum matio_types type, const void *data, size_t bytes)
{
    *at++ = type;
    *at++ = (uint32_t)bytes;
    memcpy(at, data, bytes);
    return at + round_up(bytes, ELEMENT_ALIGNMENT) / sizeof *at;
}

/* Adds all of a variable of version 5 but its numbers, and gives the place of each part. */
static int add_matrix(struct mat_file *file, const struct variable *variable, uint64_t part_bytes,
                      uint64_t parts_at[2], struct error *error)
{
    const struct outfile *out = &file->contents->file;
    const struct number_type *type = type_of(&variable->array);
    uint32_t flags[] = {type->class | (variable->parts == 2 ? MAT_F_COMPLEX : 0), 0};
    uint32_t tag[] = {type->type, (uint32_t)part_bytes};
    uint32_t shape[NPY_MAX_DIMENSIONS];
    uint32_t header[MOST_HEADER_WORDS] = {MAT_T_MATRIX};
    uint64_t start = file->end;
    int result = 0;

    for (uint32_t axis = 0; axis < variable->array.dimensions; axis++)
        shape[axis] = (uint32_t)variable->array.shape[axis];
    uint32_t *at = put_element(header + 2, MAT_T_UINT32, flags, sizeof flags);

    at = put_element(at, MAT_T_INT32, shape, variable->array.dimensions * sizeof *shape);
    at = put_element(at, MAT_T_INT8, variable->name, strlen(variable->name));
    size_t header_bytes = (size_t)(at - header) * sizeof *at;

    file->end += header_bytes;
    for (uint32_t part = 0; part < variable->parts && result == 0; part++) {
        result = outfile_write_at(out, tag, sizeof tag, file->end, error);
        parts_at[part] = file->end + sizeof tag;
        file->end = parts_at[part] + round_up(part_bytes, ELEMENT_ALIGNMENT);
    }
    header[1] = (uint32_t)(file->end - start - sizeof tag);
    if (result == 0)
        result = outfile_truncate(out, file->end, error);
    return result < 0 ? result : outfile_write_at(out, header, header_bytes, start, error);
}

/* Reads `count` runs of so many bytes, and writes them `step` apart. */
static int scatter(struct mat_file *file, const struct block *block, uint64_t count, uint64_t run,
                   uint64_t offset, uint64_t step, struct error *error)
{
    int result = 0;

    for (uint64_t i = 0; i < count && result == 0; i++)
        for (uint64_t done = 0; done < run && result == 0; done += sizeof file->numbers) {
            size_t bytes = min_u64(run - done, sizeof file->numbers);

            result = read_block(file, block, bytes, error);
            if (result == 0)
                result = outfile_write_at(&file->contents->file, file->numbers, bytes,
                                          offset + i * step + done, error);
        }
    return result;
}

/* A block of rows has a stretch of each column. Where those would be short, it has every row. */
static int write_numbers(struct mat_file *file, const struct variable *variable,
                         struct error *error)
{
    uint64_t all = variable->array.shape[variable->axis];
    uint64_t size = variable->array.item_bytes / variable->parts;
    uint64_t columns = row_bytes_of(variable) / variable->array.item_bytes;
    uint64_t most = BLOCK_BYTES / row_bytes_of(variable);
    uint64_t parts_at[2] = {0};
    int result = file->is_hdf5 ? add_dataset(file->contents, variable, parts_at, error)
                               : add_matrix(file, variable, all * columns * size, parts_at, error);

    if (most >= all || most * size < LEAST_RUN_BYTES)
        most = all;
    for (uint64_t first = 0; first < all && result == 0; first += most) {
        uint64_t rows = min_u64(most, all - first);
        uint64_t runs = rows == all ? 1 : columns;
        struct block block;

        result = open_block(file, variable, first, rows, &block, error);
        if (result < 0)
            break;
        for (uint32_t part = 0; part < variable->parts && result == 0; part++)
            result = scatter(file, &block, runs, rows * size * columns / runs,
                             parts_at[part] + first * size, all * size, error);
        reader_close(block.reader);
    }
    return result;
}

static int write_variable(struct mat_file *file, struct variable variable, struct error *error)
{
    if (variable.array.dimensions == 1)
        variable.array.shape[variable.array.dimensions++] = 1;
    variable.parts = variable.array.kind == 'c' && !file->is_hdf5 ? 2 : 1;
    return write_numbers(file, &variable, error);
}

/* A scale may be as long as the array, so it too goes through the spool. */
static int write_scale(struct mat_file *file, const struct dimension *dimension, uint64_t count,
                       struct error *error)
{
    struct npy_header positions = {'f', sizeof(double), .dimensions = 1, .shape = {count}};

    if (!dimension->has_scale)
        return 0;
    int result = dimension_write(dimension, count, &file->contents->frames, 0, error);

    return result < 0 ? result
                      : write_variable(file, (struct variable){dimension->name, .array = positions},
                                       error);
}

static int write_arrays(struct mat_file *file, struct error *error)
{
    const struct contents *contents = file->contents;
    int result = write_variable(
        file, (struct variable){"data", contents->array, .axis = growing_axis(contents)}, error);

    for (uint32_t axis = 0; axis < contents->array.dimensions && result == 0; axis++)
        result = write_scale(file, &contents->dimensions[axis], contents->array.shape[axis], error);
    for (size_t i = 0; i < DIMENSIONS_BESIDE && result == 0; i++)
        result = write_scale(file, &contents->beside[i], contents->beside[i].count, error);
    return result;
}

static matvar_t *make_text(const char *name, const char *text)
{
    return Mat_VarCreate(name, MAT_C_CHAR, MAT_T_UINT8, 2, (size_t[]){1, strlen(text)},
                         (char *)text, 0);
}

static matvar_t *make_numbers(const char *name, double *numbers, size_t count)
{
    return Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, (size_t[]){1, count}, numbers, 0);
}

static matvar_t *make_list(const char *name, const json_t *list)
{
    size_t count = json_array_size(list);
    double *numbers = malloc(count * sizeof *numbers);

    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] = json_number_value(json_array_get(list, i));
    matvar_t *made = numbers ? make_numbers(name, numbers, count) : NULL;

    free(numbers);
    return made;
}

/* What is neither text nor numbers, such as a table, stays JSON. */
static matvar_t *make_value(const char *name, const json_t *value)
{
    if (json_is_string(value))
        return make_text(name, json_string_value(value));
    if (json_is_number(value))
        return make_numbers(name, &(double){json_number_value(value)}, 1);
    if (json_is_number(json_array_get(value, 0)))
        return make_list(name, value);
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    matvar_t *made = text ? make_text(name, text) : NULL;

    free(text);
    return made;
}

static matvar_t *make_struct(const char *name, const json_t *object)
{
    const char **fields = calloc(json_object_size(object), sizeof *fields);
    unsigned count = 0;
    const json_t *value;
    const char *key;

    if (!fields)
        return NULL;
    json_object_foreach ((json_t *)object, key, value)
        fields[count++] = key;
    matvar_t *made = Mat_VarCreateStruct(name, 2, (size_t[]){1, 1}, fields, count);

    for (unsigned i = 0; made && i < count; i++)
        Mat_VarSetStructFieldByIndex(made, i, 0,
                                     make_value(fields[i], json_object_get(object, fields[i])));
    free(fields);
    return made;
}

/* The variables beside the arrays. */
static json_t *gather_notes(const struct contents *contents)
{
    const json_t *description = contents->description;
    double rate = input_number(description, "sample_rate");
    double center = input_number(description, "center_frequency");
    json_t *units = json_object();
    struct error names = {""};

    for (uint32_t axis = 0; axis < contents->array.dimensions; axis++) {
        const struct dimension *dimension = &contents->dimensions[axis];

        error_format(&names, "%s%s%s", names.text, axis ? " " : "", dimension->name);
        if (*dimension->unit)
            json_object_set_new(units, dimension->name, json_string(dimension->unit));
    }
    for (const struct dimension *axis = contents->beside;
         axis < contents->beside + DIMENSIONS_BESIDE; axis++)
        if (axis->has_scale && *axis->unit)
            json_object_set_new(units, axis->name, json_string(axis->unit));
    return json_pack("{ss ss* ss* so so* so* sO* sO* sO*}", "dimensions", names.text, "columns",
                     contents_columns(contents, &(struct error){""}), "channel_names",
                     contents_channels(contents), "units", units, "sample_rate",
                     rate > 0 ? json_real(rate) : NULL, "center_frequency",
                     center != 0 ? json_real(center) : NULL, "settings",
                     json_object_get(description, "settings"), "input_settings",
                     json_object_get(json_object_get(description, "input"), "settings"), "lineage",
                     json_object_get(json_object_get(description, "input"), "lineage"));
}

static int write_notes(const struct contents *contents, const char *path, enum mat_ft version,
                       struct error *error)
{
    mat_t *mat = Mat_CreateVer(path, NULL, version);

    if (!mat)
        return fail(contents, error);
    json_t *notes = gather_notes(contents);
    bool failed = !notes;
    const json_t *value;
    const char *name;

    json_object_foreach (notes, name, value) {
        if (json_is_object(value) && !json_object_size(value))
            continue;
        matvar_t *made = json_is_object(value) ? make_struct(name, value) : make_value(name, value);

        failed |= !made || Mat_VarWrite(mat, made, MAT_COMPRESSION_NONE);
        Mat_VarFree(made);
    }
    json_decref(notes);
    return Mat_Close(mat) || failed ? fail(contents, error) : 0;
}

static int write_mat(const struct contents *contents, struct error *error)
{
    static struct mat_file file;
    const struct write_job *job = contents->job;
    char folder[PATH_MAX];

    /* For the copy that reordering a stack takes. */
    setenv("TMPDIR", dirname(memcpy(folder, job->path, sizeof folder)), true);
    file.contents = contents;
    file.is_hdf5 = *job->hidden;
    int result = file.is_hdf5 ? write_notes(contents, job->hidden, MAT_FT_MAT73, error)
                              : write_notes(contents, "/proc/self/fd/1", MAT_FT_MAT5, error);

    file.end = (uint64_t)lseek(contents->file.fd, 0, SEEK_END);
    return result < 0 ? result : write_arrays(&file, error);
}

int main(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return serve(write_mat);
}
