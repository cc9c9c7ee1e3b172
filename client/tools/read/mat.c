/* sigpipe-read-mat: the variables of MATLAB's files before 7.3, through matio. */
#include "client/tools/read/tool.h"

#include <fcntl.h>
#include <limits.h>
#include <matio.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEADER_BYTES 128
#define VERSION_4_HEAD_BYTES 20
#define MOST_DEPTH 8 /* of structures */
#define LIMIT_VARIABLES 10001
#define RELEASE_US 4000

static const struct {
    char kind;     /* NumPy's */
    uint32_t type; /* of items that are stored as they are */
} own_types[] = {
    [MAT_C_DOUBLE] = {'f', MAT_T_DOUBLE}, [MAT_C_SINGLE] = {'f', MAT_T_SINGLE},
    [MAT_C_INT8] = {'i', MAT_T_INT8},     [MAT_C_UINT8] = {'u', MAT_T_UINT8},
    [MAT_C_INT16] = {'i', MAT_T_INT16},   [MAT_C_UINT16] = {'u', MAT_T_UINT16},
    [MAT_C_INT32] = {'i', MAT_T_INT32},   [MAT_C_UINT32] = {'u', MAT_T_UINT32},
    [MAT_C_INT64] = {'i', MAT_T_INT64},   [MAT_C_UINT64] = {'u', MAT_T_UINT64},
};

static struct error failure; /* matio's first */

static void note_failure(int level, char *message)
{
    if (level <= MATIO_LOG_LEVEL_CRITICAL && !*failure.text)
        error_format(&failure, "%s", message);
}

static int refuse(struct error *error)
{
    return error_set(error, -EBADMSG, "the .mat file is damaged or truncated%s%s",
                     *failure.text ? ". matio says: " : "", failure.text);
}

/* Does something with each variable, and with the fields of a structure, as NAME.FIELD. */
struct walk {
    int (*visit)(struct walk *walk, matvar_t *variable, const char *name); /* 0: go on */
    json_t *catalog;
    const char *wanted;
    struct error *error;

    mat_t *file;
    int fd;
    off_t end; /* of the variable in hand; 0 where unknown */
    matvar_t *variables[LIMIT_VARIABLES];
    off_t ends[LIMIT_VARIABLES];
};

/* matio gives zeros for what a file lacks, and says nothing. Each variable states its length. */
static bool find_ends(struct walk *walk)
{
    char order = 0;
    off_t end = HEADER_BYTES;
    uint32_t tag[2];

    if (pread(walk->fd, &order, 1, HEADER_BYTES - 2) != 1)
        return false;
    for (size_t i = 0; i < LIMIT_VARIABLES && pread(walk->fd, tag, sizeof tag, end) == sizeof tag;
         i++) {
        end += (off_t)sizeof tag + (order == 'I' ? tag[1] : __builtin_bswap32(tag[1]));
        walk->ends[i] = tag[0] == MAT_T_MATRIX ? end : 0;
    }
    return end == lseek(walk->fd, 0, SEEK_END);
}

/* The same for version 4, in which a variable is a head, its name and its items. */
static bool holds_all(const struct walk *walk, size_t count)
{
    double bytes = 0;

    for (size_t i = 0; i < count; i++) {
        const matvar_t *variable = walk->variables[i];

        bytes += VERSION_4_HEAD_BYTES + (variable->name ? (double)strlen(variable->name) + 1 : 0) +
                 (double)variable->dims[0] * (double)variable->dims[1] *
                     (double)Mat_SizeOf(variable->data_type) * (variable->isComplex ? 2 : 1);
    }
    return bytes <= (double)lseek(walk->fd, 0, SEEK_END);
}

static int open_file(const char *path, struct walk *walk)
{
    Mat_LogInitFunc("", note_failure);
    walk->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (!(walk->file = Mat_Open(path, MAT_ACC_RDONLY)))
        return error_set(walk->error, -EBADMSG,
                         "by its name this is a .mat file, but it does not begin as that does. If "
                         "it does hold raw samples, give --raw");
    return Mat_GetVersion(walk->file) != MAT_FT_MAT5 || find_ends(walk) ? 0 : refuse(walk->error);
}

static bool describe(const matvar_t *variable, struct npy_header *header)
{
    if ((size_t)variable->class_type >= COUNT_OF(own_types) ||
        !own_types[variable->class_type].kind || variable->rank >= NPY_MAX_DIMENSIONS ||
        !variable->dims)
        return false;
    *header = (struct npy_header){own_types[variable->class_type].kind,
                                  (uint32_t)Mat_SizeOfClass(variable->class_type),
                                  .fortran_order = true, .items = 1};
    for (; (int)header->dimensions < variable->rank; header->dimensions++)
        header->items *= header->shape[header->dimensions] = variable->dims[header->dimensions];
    if (variable->isComplex && header->kind == 'f') {
        header->kind = 'c';
        header->item_bytes *= 2;
    } else if (variable->isComplex) { /* the imaginary parts follow the real ones */
        header->shape[header->dimensions++] = 2;
        header->items *= 2;
    }
    return true;
}

static void note_value(mat_t *file, matvar_t *variable, const struct npy_header *header,
                       json_t *entry)
{
    union {
        int64_t whole;
        double real;
        float short_real;
    } item = {0};

    if (variable->isComplex || Mat_VarReadDataLinear(file, variable, &item, 0, 1, 1) != 0)
        return;
    double real = header->item_bytes == sizeof(float) ? item.short_real : item.real;

    json_object_set_new(entry, "value", json_real(header->kind == 'f' ? real : (double)item.whole));
}

/* NOLINTNEXTLINE(misc-no-recursion): to MOST_DEPTH */
static int walk_variable(struct walk *walk, matvar_t *variable, const char *name, int depth)
{
    char *const *fields =
        variable->class_type == MAT_C_STRUCT ? Mat_VarGetStructFieldnames(variable) : NULL;
    bool is_single =
        variable->rank == 2 && variable->dims && variable->dims[0] * variable->dims[1] == 1;
    char path[ERROR_TEXT_BYTES];
    int result = 0;

    if (!fields || !is_single || depth == MOST_DEPTH)
        return walk->visit(walk, variable, name);
    for (unsigned i = 0; result == 0 && i < Mat_VarGetNumberOfFields(variable); i++) {
        matvar_t *field = Mat_VarGetStructFieldByIndex(variable, i, 0);

        snprintf(path, sizeof path, "%s.%s", name, fields[i]);
        result = field ? walk_variable(walk, field, path, depth + 1) : 0;
    }
    return result;
}

/* Reading a value loses matio's place in the file, so all variables are found first. */
static int walk_file(const char *path, struct walk *walk)
{
    matvar_t **variables = walk->variables;
    size_t count = 0;
    int result = open_file(path, walk);

    while (result == 0 && (variables[count] = Mat_VarReadNextInfo(walk->file)))
        if (++count == LIMIT_VARIABLES)
            result =
                error_set(walk->error, -EFBIG, "it has over %d variables", LIMIT_VARIABLES - 1);
    if (result == 0 && Mat_GetVersion(walk->file) == MAT_FT_MAT4 && !holds_all(walk, count))
        result = refuse(walk->error);
    for (size_t i = 0; i < count; i++) {
        const char *name = variables[i]->name;

        walk->end = variables[i]->class_type == MAT_C_STRUCT ? 0 : walk->ends[i];
        if (result == 0 && name && *name)
            result = walk_variable(walk, variables[i], name, 0);
        Mat_VarFree(variables[i]);
    }
    if (result == 0 && *failure.text)
        result = refuse(walk->error);
    if (walk->file)
        Mat_Close(walk->file);
    close(walk->fd);
    return result;
}

/* Real items that are not compressed end their variable, after a tag with their type and size. */
static void note_offset(const struct walk *walk, const matvar_t *variable,
                        const struct npy_header *header, json_t *entry)
{
    uint64_t bytes = header->items * header->item_bytes;
    off_t offset = walk->end - (off_t)round_up(bytes, 8);
    uint32_t tag[2];

    if (!variable->isComplex && offset > HEADER_BYTES &&
        pread(walk->fd, tag, sizeof tag, offset - (off_t)sizeof tag) == sizeof tag &&
        tag[0] == own_types[variable->class_type].type && tag[1] == bytes)
        json_object_set_new(entry, "offset", json_integer(offset));
}

static bool is_of_text(matvar_t *variable)
{
    const matvar_t *first = variable->class_type == MAT_C_CELL ? Mat_VarGetCell(variable, 0) : NULL;

    return first && first->class_type == MAT_C_CHAR;
}

static int list_variable(struct walk *walk, matvar_t *variable, const char *name)
{
    struct npy_header header;
    bool is_numbers = describe(variable, &header);
    json_t *entry = catalog_add(walk->catalog, name, is_numbers ? &header : NULL);

    json_object_set_new(entry, "is_matlab", json_true());
    json_object_set_new(entry, "needs_file", json_true());
    json_object_set_new(entry, "is_nested",
                        json_boolean(!is_numbers && variable->class_type != MAT_C_CHAR &&
                                     variable->nbytes > 0 && !is_of_text(variable)));
    if (!is_numbers)
        catalog_set_text(entry, "problem", "it is not a full array of numbers, of up to 7 axes");
    else if (header.items > INT_MAX)
        catalog_set_text(entry, "problem", "it has more items than such a file can hold");
    else if (header.items == 1)
        note_value(walk->file, variable, &header, entry);
    else
        note_offset(walk, variable, &header, entry);
    return 0;
}

static int list(const char *path, json_t *catalog, struct error *error)
{
    return walk_file(path, &(struct walk){list_variable, catalog, .error = error});
}

struct mapping {
    unsigned char *bytes;
    size_t size;
};

/* What is written stays in the file, and need not stay in memory. */
static void *release_pages(void *argument)
{
    const struct mapping *mapping = argument;

    do
        usleep(RELEASE_US);
    while (madvise(mapping->bytes, mapping->size, MADV_DONTNEED) == 0);
    return NULL;
}

SHARED_INLINE void interleave(unsigned char *to, const mat_complex_split_t *parts, size_t items,
                              size_t size)
{
    for (size_t i = 0; i < items; i++) {
        memcpy(to + 2 * i * size, (char *)parts->Re + i * size, size);
        memcpy(to + (2 * i + 1) * size, (char *)parts->Im + i * size, size);
    }
}

/* matio cannot go on where it stopped in a compressed variable, so it gets room for all at once. */
static int print_variable(struct walk *walk, matvar_t *variable, const char *name)
{
    struct npy_header header;
    pthread_t thread;

    if (strcmp(name, walk->wanted) != 0 || !describe(variable, &header))
        return 0;
    size_t bytes = header.items * header.item_bytes;
    size_t items = header.items / (variable->isComplex && header.kind != 'c' ? 2 : 1);
    struct mapping mapping = {NULL, header.kind == 'c' ? 2 * bytes : bytes};

    if ((errno = posix_fallocate(STDOUT_FILENO, 0, (off_t)mapping.size)) ||
        (mapping.bytes = mmap(NULL, mapping.size, PROT_READ | PROT_WRITE, MAP_SHARED, STDOUT_FILENO,
                              0)) == MAP_FAILED ||
        (errno = pthread_create(&thread, NULL, release_pages, &mapping)))
        return error_from_errno(walk->error, "cannot make a copy of %s (TMPDIR says where)", name);
    unsigned char *stored = mapping.bytes + mapping.size - bytes;
    mat_complex_split_t parts = {stored, stored + bytes / 2};
    int failed = Mat_VarReadDataLinear(
        walk->file, variable, variable->isComplex ? (void *)&parts : stored, 0, 1, (int)items);

    if (header.kind == 'c' && header.item_bytes == 2 * sizeof(float))
        interleave(mapping.bytes, &parts, items, sizeof(float));
    else if (header.kind == 'c')
        interleave(mapping.bytes, &parts, items, sizeof(double));
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    munmap(mapping.bytes, mapping.size);
    if (failed || *failure.text)
        return refuse(walk->error);
    return ftruncate(STDOUT_FILENO, (off_t)bytes) < 0
               ? error_from_errno(walk->error, "cannot write")
               : 1;
}

static int print(const char *path, const char *name, struct error *error)
{
    int result = walk_file(path, &(struct walk){print_variable, .wanted = name, error});

    return result == 0 ? refuse(error) : result < 0 ? result : 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_read_main(&(struct format_reader){list, print, NULL}, argv);
}
