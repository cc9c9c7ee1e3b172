/* Asks a tool what a file holds, and has it read an array. */
#include "client/files/types/catalog.h"

#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/cli/stop.h"
#include "client/cli/subprocess.h"
#include "client/files/read/spool.h"
#include "common/text/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* No real samples shrink so far. */
#define MOST_COMPRESSION 4096
#define ALWAYS_BELIEVED_BYTES (64 * MIB)

/*
 * What a tool prints, or else the reader that this draws on, while the tool tests a checksum. A
 * read starts the tool if it has not begun, and so again after a rewind.
 */
struct tool_output {
    struct reader reader;
    struct catalog catalog; /* without its content */
    struct subprocess child;
    struct infile *pipe;
    bool ended;
    char name[]; /* of the array */
};

/* Puts the failure of a tool in the file's terms. */
static int explain(const struct catalog *catalog, int result, struct error *error)
{
    if (stop_requested())
        return error_set(error, -EINTR, "interrupted");
    if (result == -ENOENT)
        error_prefix(error, "this is %s, and this build lacks the library for it", catalog->kind);
    if (result == -ECANCELED)
        error_prefix(error, "the file seems damaged, since the reader of %s failed", catalog->kind);
    return result < 0 ? -EBADMSG : 0;
}

static int start(const struct catalog *catalog, const char *name, bool only_checks, int output,
                 struct subprocess *child, struct error *error)
{
    const char *words[] = {catalog->path, name, only_checks ? "check" : NULL, NULL};

    return explain(catalog, subprocess_start(catalog->tool, words, -1, output, child, error),
                   error);
}

static int finish(const struct catalog *catalog, struct subprocess *child, struct error *error)
{
    return explain(catalog, stop_requested() ? -EINTR : subprocess_wait(child, error), error);
}

static int rewind_output(struct reader *reader, struct error *error)
{
    struct tool_output *output = (struct tool_output *)reader;

    (void)error;
    subprocess_kill(&output->child);
    if (output->pipe)
        reader_close(&output->pipe->reader);
    output->pipe = NULL;
    output->ended = false;
    return 0;
}

static int start_into_pipe(struct tool_output *output, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    int result = infile_adopt(ends[0], &output->pipe, error);

    if (result == 0)
        result = start(&output->catalog, output->name, output->reader.from, ends[1], &output->child,
                       error);
    close(ends[1]);
    return result;
}

static int64_t read_output(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct tool_output *output = (struct tool_output *)reader;
    int result = output->pipe ? 0 : start_into_pipe(output, error);

    if (result < 0 || !output->pipe || output->ended)
        return result;
    struct reader *from = reader->from ? reader->from : &output->pipe->reader;
    int64_t got = from->read(from, data, size, error);

    output->ended = got >= 0 && (size_t)got < size && !stop_requested();
    result = output->ended ? finish(&output->catalog, &output->child, error) : 0;
    return result < 0 ? result : got;
}

static void close_output(struct reader *reader)
{
    rewind_output(reader, NULL);
    catalog_close(&((struct tool_output *)reader)->catalog);
    free(reader);
}

static struct reader *output_new(const struct catalog *catalog, const char *name)
{
    struct tool_output *output = calloc(1, sizeof *output + strlen(name) + 1);

    if (!output)
        return NULL;
    output->reader = (struct reader){read_output, rewind_output, close_output, NULL};
    output->catalog = *catalog;
    output->catalog.content = NULL;
    infile_share(catalog->file);
    memcpy(output->name, name, strlen(name) + 1);
    return &output->reader;
}

/* By its descriptor, since a copy and standard input have no other name. */
static int name_file(struct catalog *catalog, struct error *error)
{
    char process[NUMBER_TEXT_BYTES] = "";

    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return error_from_errno(error, "cannot read /proc/self");
    snprintf(catalog->path, sizeof catalog->path, "/proc/%s/fd/%d", process, catalog->file->fd);
    return 0;
}

int catalog_open(struct catalog *catalog, enum program tool, struct opened_file *opened,
                 struct error *error)
{
    struct stat named;
    int result = opened_make_seekable(opened, error);

    *catalog = (struct catalog){tool, .kind = opened->kind};
    if (result < 0)
        return result;
    catalog->file = infile_share(opened->file);
    opened_replace(opened, NULL);
    /* HDF5's links to other files start from its own name. */
    bool needs_name = tool == PROGRAM_READ_HDF5 && realpath(opened->path, catalog->path) &&
                      stat(catalog->path, &named) == 0 &&
                      is_same_file(&named, &catalog->file->status);

    result = needs_name ? 0 : name_file(catalog, error);
    if (result < 0)
        return result;
    return explain(
        catalog, lister_ask(opened->lister, tool, catalog->path, &catalog->content, error), error);
}

void catalog_close(struct catalog *catalog)
{
    if (catalog->file)
        reader_close(&catalog->file->reader);
    json_decref(catalog->content);
}

static int read_in_place(const struct catalog *catalog, uint64_t offset, uint64_t bytes,
                         struct infile **file, struct error *error)
{
    int result = infile_adopt(fcntl(catalog->file->fd, F_DUPFD_CLOEXEC, 0), file, error);

    if (result < 0)
        return result;
    (*file)->position = 0;
    if (offset > infile_left(*file) || bytes > infile_left(*file) - offset)
        return error_set(error, -EBADMSG, "the file is truncated: it ends inside its samples");
    (*file)->position = offset;
    infile_mark_samples(*file, bytes);
    return 0;
}

static int read_into_file(const struct catalog *catalog, const char *name, uint64_t bytes,
                          struct infile **file, struct error *error)
{
    struct subprocess child = {0};
    int fd = spool_create(bytes, error);
    int result = fd < 0 ? fd : start(catalog, name, false, fd, &child, error);

    if (result == 0)
        result = finish(catalog, &child, error);
    subprocess_kill(&child);
    if (result == 0)
        return spool_open(fd, file, error);
    close(fd);
    return result;
}

/* The test begins at once, since a core is idle while the engine starts. */
static int add_check(const struct catalog *catalog, const char *name, struct opened_file *opened,
                     struct error *error)
{
    struct reader *output = output_new(catalog, name);
    int result = opened_add_filter(opened, output, error);

    return result < 0 ? result : start_into_pipe((struct tool_output *)output, error);
}

int catalog_read(const struct catalog *catalog, const json_t *array, uint64_t bytes,
                 struct opened_file *opened, struct error *error)
{
    const char *name = member_text(array, "name");
    uint64_t present = (uint64_t)catalog->file->status.st_size;
    struct infile *file = NULL;
    int result;

    opened_replace(opened, NULL);
    opened->bytes = bytes;
    if (bytes > ALWAYS_BELIEVED_BYTES && bytes / MOST_COMPRESSION > present)
        return error_set(error, -EBADMSG,
                         "the file is damaged, or was never filled: it claims %" PRIu64
                         " bytes of samples, and has %" PRIu64 " in all",
                         bytes, present);
    if (*member_text(array, "remark"))
        print_message("%s: %s", opened->name, member_text(array, "remark"));
    if (json_object_get(array, "offset"))
        result = read_in_place(catalog, member_count(array, "offset"), bytes, &file, error);
    else if (json_is_true(json_object_get(array, "needs_file")))
        result = read_into_file(catalog, name, bytes, &file, error);
    else
        return opened_add_filter(opened, output_new(catalog, name), error);
    opened_replace(opened, file);
    if (result == 0 && json_is_true(json_object_get(array, "has_checksum")))
        return add_check(catalog, name, opened, error);
    return result;
}
