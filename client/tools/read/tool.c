/* The start and end of a reader. */
#include "client/tools/read/tool.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* For what a damaged file can make a library do. */
#define LIMIT_MEMORY_BYTES GIB
#define LEAST_LISTING_S 5
#define LISTED_BYTES_A_SECOND (5 * MIB) /* as slowly as an archive unpacks */

#define BLOCKS 2
#define PIPE_BYTES MIB
#define DRAIN_US 200

/*
 * A thread prints one block while the other is filled. The pipe refers to them and copies nothing,
 * so one is filled again only once it has been read.
 */
static struct {
    void *blocks[BLOCKS];
    uint64_t ends[BLOCKS]; /* in all that was printed */
    _Atomic uint64_t printed;
    size_t turn;
    struct iovec rest; /* of the block being printed */
    pthread_t printer;
    bool is_printing;
} output;

static void *print_rest(void *unused)
{
    while (output.rest.iov_len) {
        ssize_t sent = vmsplice(STDOUT_FILENO, &output.rest, 1, 0);

        if (sent < 0) {
            perror("cannot write standard output");
            _exit(EXIT_FAILED);
        }
        output.rest =
            (struct iovec){(char *)output.rest.iov_base + sent, output.rest.iov_len - (size_t)sent};
        output.printed += (uint64_t)sent;
    }
    return unused;
}

static void await_printer(void)
{
    if (output.is_printing)
        pthread_join(output.printer, NULL);
    output.is_printing = false;
}

static void set_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    limit.rlim_cur = min_u64(resource == RLIMIT_CPU ? limit.rlim_max : limit.rlim_cur, most);
    setrlimit(resource, &limit);
}

static int list(const struct format_reader *reader, const char *path, struct error *error)
{
    json_t *catalog = json_pack("{s[]}", "arrays");
    struct stat status = {0};

    stat(path, &status);
    set_limit(RLIMIT_CPU, (uint64_t)clock() / CLOCKS_PER_SEC + LEAST_LISTING_S +
                              (uint64_t)status.st_size / LISTED_BYTES_A_SECOND);
    int result = reader->list(path, catalog, error);

    if (result == 0) {
        fwrite(&(uint32_t){(uint32_t)json_dumpb(catalog, NULL, 0, JSON_COMPACT)}, sizeof(uint32_t),
               1, stdout);
        json_dumpf(catalog, stdout, JSON_COMPACT);
        fflush(stdout);
    }
    json_decref(catalog);
    return result;
}

static int list_all(const struct format_reader *reader, struct error *error)
{
    char *path = NULL;
    size_t room = 0;
    int result = 0;

    while (result == 0 && getdelim(&path, &room, '\0', stdin) > 0)
        result = list(reader, path, error);
    free(path);
    return result;
}

int tool_read_main(const struct format_reader *reader, char **argv)
{
    struct error error = {"this is started by sigpiped-ctl"};
    int result = -EINVAL;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    set_limit(RLIMIT_DATA, LIMIT_MEMORY_BYTES);
#endif
    set_limit(RLIMIT_CORE, 0);
    signal(SIGINT, SIG_IGN); /* its parent ends it, and knows why */
    signal(SIGPIPE, SIG_DFL);
    if (argv[0] && argv[1] && argv[2])
        result =
            (argv[3] && reader->check ? reader->check : reader->print)(argv[1], argv[2], &error);
    else if (argv[0] && !argv[1])
        result = list_all(reader, &error);
    await_printer();
    if (result == 0 && fflush(stdout) != 0)
        result = error_from_errno(&error, "cannot write standard output");
    if (result < 0)
        fprintf(stderr, "%s\n", error.text);
    return result < 0 ? EXIT_FAILED : 0;
}

void catalog_set_text(json_t *entry, const char *key, const char *format, ...)
{
    char text[4 * ERROR_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (json_object_set_new(entry, key, json_string(text)) == 0)
        return;
    text_make_ascii(text);
    json_object_set_new(entry, key, json_string(text));
}

json_t *catalog_add(json_t *catalog, const char *name, const struct npy_header *header)
{
    json_t *entry = header ? json_pack("{s[] ss# si sb sb}", "shape", "kind", &header->kind, 1,
                                       "item_bytes", header->item_bytes, "big_endian",
                                       header->big_endian, "fortran_order", header->fortran_order)
                           : json_object();

    for (uint32_t i = 0; header && i < header->dimensions; i++)
        json_array_append_new(json_object_get(entry, "shape"),
                              json_integer((json_int_t)header->shape[i]));
    catalog_set_text(entry, "name", "%s", name);
    json_array_append_new(json_object_get(catalog, "arrays"), entry);
    return entry;
}

static bool was_read(uint64_t end)
{
    uint64_t printed = output.printed; /* first, so that it is never too much */
    int unread = 0;

    return ioctl(STDOUT_FILENO, FIONREAD, &unread) < 0 || printed >= end + (uint64_t)unread || !end;
}

void *block_take(size_t most_bytes)
{
    size_t turn = output.turn = (output.turn + 1) % BLOCKS;

    if (!output.blocks[turn])
        output.blocks[turn] = malloc(most_bytes);
    /* poll() tells of a pipe that nobody reads any more. */
    while (!was_read(output.ends[turn]) && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) == 0)
        usleep(DRAIN_US);
    return output.blocks[turn];
}

int block_print(size_t bytes, struct error *error)
{
    await_printer();
    output.rest = (struct iovec){output.blocks[output.turn], bytes};
    output.ends[output.turn] = output.printed + bytes;
    if (bytes <= PIPE_BYTES)
        print_rest(NULL);
    else if ((errno = pthread_create(&output.printer, NULL, print_rest, NULL)))
        return error_from_errno(error, "cannot start a thread");
    output.is_printing = bytes > PIPE_BYTES;
    return 0;
}
