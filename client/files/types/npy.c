/* Reads NumPy's .npy files, also several arrays that were saved into one. */
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/files/types/array.h"

#include <inttypes.h>

static ssize_t read_cookie(void *cookie, char *data, size_t size)
{
    struct infile *file = cookie;
    int64_t got = file->reader.read(&file->reader, data, size, &(struct error){""});

    return got < 0 ? -1 : got;
}

int npy_take_header(struct infile *file, struct npy_header *header, struct error *error)
{
    FILE *stream = fopencookie(file, "r", (cookie_io_functions_t){.read = read_cookie});

    if (!stream)
        return error_set(error, -ENOMEM, "out of memory");
    setvbuf(stream, NULL, _IONBF, 0); /* or it would read on into the items */
    int result = npy_read_header(stream, header, error);

    fclose(stream);
    return result < 0 ? -EBADMSG : 0;
}

static bool array_follows(const struct infile *file, uint64_t distance)
{
    char magic[NPY_MAGIC_BYTES];

    return infile_read_at(file, magic, sizeof magic, file->position + distance,
                          &(struct error){""}) == 0 &&
           memcmp(magic, NPY_MAGIC, sizeof magic) == 0;
}

static void report_rest(const struct opened_file *opened, uint64_t bytes)
{
    if (bytes)
        print_message("%s: %" PRIu64 " byte%s after the array left out", opened->name, bytes,
                      plural(bytes));
}

int npy_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    struct infile *file = opened->file;
    struct stored_array array = {0};
    int result = npy_take_header(file, &array.header, error);

    if (result == 0 && request->variable)
        return error_set(error, -EINVAL, "a .npy holds one array, so leave out --variable");
    if (result < 0 || (result = array_check(&array.header, error)) < 0)
        return result;
    uint64_t bytes = array.header.items * array.header.item_bytes;
    uint64_t present = infile_left(file);

    if (bytes > present)
        return error_set(error, -EBADMSG,
                         "the file is truncated: its header promises %" PRIu64
                         " bytes of items, and it has %" PRIu64,
                         bytes, present);
    opened->may_go_on = !file->seekable || array_follows(file, bytes);
    if (!opened->may_go_on)
        report_rest(opened, present - bytes);
    if (!opened->whole)
        opened->whole = infile_share(file);
    infile_mark_samples(file, bytes);
    return array_open(opened, array, request, error);
}

int npy_open_next(struct opened_file *opened, const struct source_request *request,
                  struct error *error)
{
    struct infile *file = opened->whole;

    if (file->seekable)
        file->position = file->end;
    if (infile_left(file) && !stop_requested())
        return error_set(error, -EBADMSG, "the file is truncated: it ends inside its array");
    infile_unmark(file);
    if (!INFILE_HAS(file, 0, NPY_MAGIC)) {
        int64_t rest = reader_discard(&file->reader, UINT64_MAX, error);

        report_rest(opened, rest > 0 ? (uint64_t)rest : 0);
        return rest < 0 ? (int)rest : 0;
    }
    opened_replace(opened, infile_share(file));
    opened->metadata = (struct metadata){0};
    int result = npy_open(opened, request, error);

    return result < 0 ? result : 1;
}
