/* sigpipe-read-mat: the variables of MATLAB's files before 7.3, through matio. */
#include "client/tools/read/tool.h"

#include <fcntl.h>
#include <limits.h>
#include <matio.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER_BYTES 128
#define MOST_DEPTH 8 /* of structures */
#define LIMIT_VARIABLES 10001
#define RELEASE_US 4000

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

/* matio gives zeros for what a file lacks, and says nothing. Each variable states its length. */
static bool is_whole(const char *path)
{
    FILE *file = fopen(path, "re");
    unsigned char header[HEADER_BYTES];
    uint32_t tag[2];
    struct stat status;

    if (!file)
        return false;
    off_t end = fread(header, sizeof header, 1, file) == 1 ? HEADER_BYTES : -1;

    while (end > 0 && fseeko(file, end, SEEK_SET) == 0 && fread(tag, sizeof tag, 1, file) == 1)
        end += (off_t)sizeof tag +
               (header[HEADER_BYTES - 2] == 'I' ? tag[1] : __builtin_bswap32(tag[1]));
    bool is_whole = fstat(fileno(file), &status) == 0 && end == status.st_size;

    fclose(file);
    return is_whole;
}

static int open_file(const char *path, mat_t **file, struct error *error)
{
    Mat_LogInitFunc("", note_failure);
    if (!(*file = Mat_Open(path, MAT_ACC_RDONLY)))
        return error_set(error, -EBADMSG,
                         "by its name this is a .mat file, but it does not begin as that does. If "
                         "it does hold raw samples, give --raw");
    return Mat_GetVersion(*file) != MAT_FT_MAT5 || is_whole(path) ? 0 : refuse(error);
}

static bool describe(const matvar_t *variable, struct npy_header *header)
{
    static const char kinds[] = {
        [MAT_C_DOUBLE] = 'f', [MAT_C_SINGLE] = 'f', [MAT_C_INT8] = 'i',  [MAT_C_UINT8] = 'u',
        [MAT_C_INT16] = 'i',  [MAT_C_UINT16] = 'u', [MAT_C_INT32] = 'i', [MAT_C_UINT32] = 'u',
        [MAT_C_INT64] = 'i',  [MAT_C_UINT64] = 'u'};

    if ((size_t)variable->class_type >= sizeof kinds || !kinds[variable->class_type] ||
        variable->rank >= NPY_MAX_DIMENSIONS || !variable->dims)
        return false;
    *header = (struct npy_header){kinds[variable->class_type],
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

    if (header->items != 1 || variable->isComplex ||
        Mat_VarReadDataLinear(file, variable, &item, 0, 1, 1) != 0)
        return;
    double real = header->item_bytes == sizeof(float) ? item.short_real : item.real;

    json_object_set_new(entry, "value", json_real(header->kind == 'f' ? real : (double)item.whole));
}

/* Does something with each variable, and with the fields of a structure, as NAME.FIELD. */
struct walk {
    mat_t *file;
    int (*visit)(struct walk *walk, matvar_t *variable, const char *name); /* 0: go on */
    json_t *catalog;
    const char *wanted;
    struct error *error;
};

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
    static matvar_t *variables[LIMIT_VARIABLES];
    size_t count = 0;
    int result = open_file(path, &walk->file, walk->error);

    while (result == 0 && (variables[count] = Mat_VarReadNextInfo(walk->file)))
        if (++count == LIMIT_VARIABLES)
            result =
                error_set(walk->error, -EFBIG, "it has over %d variables", LIMIT_VARIABLES - 1);
    for (size_t i = 0; i < count; i++) {
        const char *name = variables[i]->name;

        if (result == 0 && name && *name)
            result = walk_variable(walk, variables[i], name, 0);
        Mat_VarFree(variables[i]);
    }
    if (result == 0 && *failure.text)
        result = refuse(walk->error);
    if (walk->file)
        Mat_Close(walk->file);
    return result;
}

static int list_variable(struct walk *walk, matvar_t *variable, const char *name)
{
    struct npy_header header;
    bool is_numbers = describe(variable, &header);
    json_t *entry = catalog_add(walk->catalog, name, is_numbers ? &header : NULL);

    json_object_set_new(entry, "is_matlab", json_true());
    json_object_set_new(entry, "needs_file", json_true());
    if (!is_numbers)
        catalog_set_text(entry, "problem", "it is not a full array of numbers, of up to 7 axes");
    else if (header.items > INT_MAX)
        catalog_set_text(entry, "problem", "it has more items than such a file can hold");
    else
        note_value(walk->file, variable, &header, entry);
    return 0;
}

static int list(const char *path, json_t *catalog, struct error *error)
{
    return walk_file(path, &(struct walk){NULL, list_variable, catalog, .error = error});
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
    int result = walk_file(path, &(struct walk){NULL, print_variable, .wanted = name, error});

    return result == 0 ? refuse(error) : result < 0 ? result : 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_read_main(&(struct format_reader){list, print}, argv);
}
