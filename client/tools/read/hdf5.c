/* sigpipe-read-hdf5: the datasets of HDF5 files, and of MATLAB's since 7.3, through libhdf5. */
#include "client/tools/read/hdf5_type.h"
#include "client/tools/read/tool.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES MIB
#define MOST_BAND_BYTES (64 * MIB) /* of chunks that lie side by side, to decode each once */
#define WORD_BYTES 32

struct dataset {
    hid_t id;
    hid_t stored; /* its type */
    hid_t type;   /* in memory */
    hid_t space;
    hid_t creation;
    struct npy_header header; /* as HDF5 has it */
    bool is_pair;
};

static herr_t note_cause(unsigned depth, const H5E_error2_t *cause, void *error)
{
    if (depth == 0)
        error_format(error, "the file is damaged, truncated or in use. libhdf5 says: %s",
                     cause->desc);
    return 0;
}

static int refuse(struct error *error)
{
    error_format(error, "libhdf5 cannot read it");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_cause, error);
    return -EBADMSG;
}

static hid_t open_file(const char *path)
{
    H5dont_atexit(); /* its clean-up can fail on a damaged file */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
}

static void dataset_close(const struct dataset *dataset)
{
    H5Pclose(dataset->creation);
    H5Sclose(dataset->space);
    H5Tclose(dataset->type);
    H5Tclose(dataset->stored);
}

/* Returns why it cannot be read, or NULL. */
static const char *dataset_open(hid_t id, struct dataset *dataset)
{
    hsize_t shape[H5S_MAX_RANK];

    *dataset =
        (struct dataset){.id = id, H5Dget_type(id), -1, H5Dget_space(id), H5Dget_create_plist(id)};
    dataset->type = hdf5_item_type(dataset->stored, &dataset->header, &dataset->is_pair);
    int rank = H5Sget_simple_extent_dims(dataset->space, shape, NULL);

    if (dataset->type < 0 || rank < 0)
        return "it does not hold plain numbers";
    if (rank >= NPY_MAX_DIMENSIONS)
        return "it has more than 7 axes";
    for (int i = 0; i < rank; i++)
        dataset->header.shape[dataset->header.dimensions++] = shape[i];
    return NULL;
}

/* Of fixed length, as MATLAB and the dimension scales have them. "" where there is none. */
static const char *read_word(hid_t object, const char *name, char word[WORD_BYTES])
{
    hid_t attribute = H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : -1;
    hid_t space = H5Aget_space(attribute);
    hid_t type = H5Tcopy(H5T_C_S1);

    H5Tset_size(type, WORD_BYTES);
    if (H5Sget_simple_extent_npoints(space) != 1 || H5Aread(attribute, type, word) < 0)
        *word = '\0';
    H5Tclose(type);
    H5Sclose(space);
    H5Aclose(attribute);
    return word;
}

static void check_storage(const struct dataset *dataset, json_t *entry)
{
    int filters = H5Pget_nfilters(dataset->creation);
    double bytes =
        (double)H5Sget_simple_extent_npoints(dataset->space) * (double)H5Tget_size(dataset->stored);
    double stored = (double)H5Dget_storage_size(dataset->id);
    char name[WORD_BYTES] = "";

    for (int i = 0; i < filters; i++) {
        H5Z_filter_t filter = H5Pget_filter2(dataset->creation, (unsigned)i, NULL, NULL, NULL,
                                             sizeof name, name, NULL);

        if (H5Zfilter_avail(filter) <= 0)
            catalog_set_text(
                entry, "problem",
                "libhdf5 has no plugin for its filter %d (%s); install one, or save it "
                "with gzip or no compression",
                filter, name);
    }
    /* The library gives a fill value for all that is missing, and says nothing. */
    if (H5Pget_layout(dataset->creation) == H5D_VIRTUAL)
        catalog_set_text(entry, "problem", "it is virtual; name the files that it is made of");
    else if (H5Pget_external_count(dataset->creation) > 0)
        catalog_set_text(entry, "problem", "its samples are in other files; name those");
    else if (stored == 0 && bytes > 0)
        catalog_set_text(entry, "problem", "it was never filled");
    else if (stored < bytes && filters == 0)
        catalog_set_text(entry, "remark",
                         "%.0f bytes were never written, and read as the fill value",
                         bytes - stored);
}

static void list_dataset(hid_t id, const char *name, json_t *catalog)
{
    struct dataset dataset;
    const char *problem = dataset_open(id, &dataset);
    struct npy_header header = dataset.header;
    char word[WORD_BYTES];
    bool is_matlab = *read_word(id, "MATLAB_class", word);
    double value;

    if (strcmp(word, "char") == 0 || H5Aexists(id, "MATLAB_empty") > 0)
        problem = "it does not hold numbers";
    /* MATLAB stores its axes in reverse. */
    for (uint32_t i = 0; is_matlab && !dataset.is_pair && i < header.dimensions; i++)
        header.shape[i] = dataset.header.shape[header.dimensions - 1 - i];
    header.fortran_order = is_matlab && !dataset.is_pair;
    if (dataset.is_pair)
        header.shape[header.dimensions++] = 2;
    json_t *entry = catalog_add(catalog, name, problem ? NULL : &header);

    H5T_class_t class = H5Tget_class(dataset.stored);

    json_object_set_new(entry, "is_nested",
                        json_boolean(problem && class != H5T_STRING && class != H5T_INTEGER &&
                                     H5Sget_simple_extent_npoints(dataset.space) > 1));
    json_object_set_new(entry, "is_matlab", json_boolean(header.fortran_order));
    json_object_set_new(entry, "is_axis",
                        json_boolean(!strcmp(read_word(id, "CLASS", word), "DIMENSION_SCALE")));
    if (problem)
        catalog_set_text(entry, "problem", "%s", problem);
    else if (H5Sget_simple_extent_npoints(dataset.space) != 1)
        check_storage(&dataset, entry);
    else if (H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0)
        json_object_set_new(entry, "value", json_real(value));
    if (!problem && H5Tequal(dataset.stored, dataset.type) > 0 && H5Dget_offset(id) != HADDR_UNDEF)
        json_object_set_new(entry, "offset", json_integer((json_int_t)H5Dget_offset(id)));
    dataset_close(&dataset);
}

struct visit {
    json_t *catalog;
    const char *name;
};

/* As OBJECT@NAME, or NAME for the file's own. */
static herr_t list_attribute(hid_t object, const char *name, const H5A_info_t *info, void *data)
{
    const struct visit *visit = data;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    char path[PATH_MAX];
    double value;

    (void)info;
    snprintf(path, sizeof path, "%s%s%s", visit->name, *visit->name ? "@" : "", name);
    json_t *entry = catalog_add(visit->catalog, path, NULL);

    catalog_set_text(entry, "problem", "it is an attribute");
    if (H5Sget_simple_extent_npoints(space) == 1 &&
        H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) >= 0)
        json_object_set_new(entry, "value", json_real(value));
    H5Sclose(space);
    H5Aclose(attribute);
    return 0;
}

static herr_t list_link(hid_t file, const char *name, const H5L_info_t *link, void *catalog)
{
    /* That is where MATLAB keeps what its cells point to. */
    if (*name == '#')
        return 0;
    hid_t object = H5Oopen(file, name, H5P_DEFAULT);
    size_t index = json_array_size(json_object_get(catalog, "arrays"));

    if (object < 0)
        return link->type == H5L_TYPE_HARD ? -1 : 0;
    if (H5Iget_type(object) == H5I_DATASET) {
        list_dataset(object, name, catalog);
        json_t *entry = json_array_get(json_object_get(catalog, "arrays"), index);

        if (link->type != H5L_TYPE_HARD) /* it may lead to another file */
            json_object_del(entry, "offset");
    }
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_attribute,
                &(struct visit){catalog, name});
    H5Oclose(object);
    return 0;
}

static int list(const char *path, json_t *catalog, struct error *error)
{
    hid_t file = open_file(path);

    if (file < 0 || H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_link, catalog) < 0)
        return refuse(error);
    H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, list_attribute,
                &(struct visit){catalog, ""});
    H5Fclose(file);
    return 0;
}

/* A block is whole along the last axes, and as thick as a chunk where memory allows. */
static size_t shape_block(const struct dataset *dataset, hsize_t *block)
{
    const struct npy_header *header = &dataset->header;
    hsize_t chunk[NPY_MAX_DIMENSIONS] = {0};
    uint64_t bytes = H5Tget_size(dataset->type);
    double band_bytes = (double)bytes;
    bool is_chunked = H5Pget_chunk(dataset->creation, NPY_MAX_DIMENSIONS, chunk) > 0;
    uint32_t thick = 0; /* the first axis along which a chunk has several items */

    while (is_chunked && thick + 1 < header->dimensions && chunk[thick] == 1)
        thick++;
    for (uint32_t a = thick; is_chunked && a < header->dimensions; a++)
        band_bytes *= (double)(a == thick ? chunk[a] : header->shape[a]);
    uint64_t room = (uint64_t)(band_bytes < MOST_BAND_BYTES ? band_bytes : MOST_BAND_BYTES);

    room *= max_u64(BLOCK_BYTES / room, 1);
    for (uint32_t a = header->dimensions; a--; bytes *= block[a])
        block[a] = a + 1 < header->dimensions && block[a + 1] < header->shape[a + 1]
                       ? 1
                       : clamp_u64(room / bytes, 1, header->shape[a]);
    return bytes;
}

static int print_block(const struct dataset *dataset, const hsize_t *start, const hsize_t *block,
                       void *items, struct error *error)
{
    if (!items)
        return error_set(error, -ENOMEM, "out of memory");
    hsize_t count[NPY_MAX_DIMENSIONS];
    size_t bytes = H5Tget_size(dataset->type);

    for (uint32_t a = 0; a < dataset->header.dimensions; bytes *= count[a++])
        count[a] = min_u64(block[a], dataset->header.shape[a] - start[a]);
    hid_t memory = H5Screate_simple((int)dataset->header.dimensions, count, NULL);
    int result =
        H5Sselect_hyperslab(dataset->space, H5S_SELECT_SET, start, NULL, count, NULL) < 0 ||
                H5Dread(dataset->id, dataset->type, memory, dataset->space, H5P_DEFAULT, items) < 0
            ? refuse(error)
            : block_print(bytes, error);

    H5Sclose(memory);
    return result;
}

static int print(const char *path, const char *name, struct error *error)
{
    hsize_t start[NPY_MAX_DIMENSIONS] = {0};
    hsize_t block[NPY_MAX_DIMENSIONS] = {0};
    hid_t file = open_file(path);
    hid_t id = file < 0 ? file : H5Dopen2(file, name, H5P_DEFAULT);
    struct dataset dataset;

    if (id < 0 || dataset_open(id, &dataset))
        return refuse(error);
    const struct npy_header *header = &dataset.header;
    size_t bytes = shape_block(&dataset, block);
    int result = 0;

    while (result == 0 && start[0] < header->shape[0]) {
        result = print_block(&dataset, start, block, block_take(bytes), error);
        for (uint32_t a = header->dimensions;
             a-- && (start[a] += block[a]) >= header->shape[a] && a;)
            start[a] = 0;
    }
    return result;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_read_main(&(struct format_reader){list, print, NULL}, argv);
}
