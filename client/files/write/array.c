/* Keeps a file of frames whole: their bytes go first, and what counts them after. */
#include "client/files/write/array.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PADDING_BYTES (16 * KIB)
#define MOST_DESCRIPTORS 1024 /* more than recording every stream opens */

/*
 * SIGKILL can end a write midway, and a raw file has no header to say which part of it counts. So a
 * child cuts it back to `bytes` once this process has gone. This lies in memory that they share.
 */
struct trimmer {
    _Atomic uint64_t bytes;
    int lifeline; /* the child sees its end when this process has stopped writing for good */
    pid_t pid;
};

static _Noreturn void stand_by(const struct trimmer *trimmer, int fd, int lifeline)
{
    sigset_t all;
    char nothing;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    for (int other = 0; other < MOST_DESCRIPTORS; other++)
        if (other != fd && other != lifeline)
            close(other);
    if (read(lifeline, &nothing, 1) < 0 || ftruncate(fd, (off_t)atomic_load(&trimmer->bytes)) < 0)
        _exit(EXIT_FAILED);
    _exit(EXIT_SUCCESS);
}

static int start_trimmer(struct array *array, struct error *error)
{
    struct trimmer *trimmer =
        mmap(NULL, sizeof *trimmer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    if (trimmer == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    array->trimmer = trimmer;
    trimmer->lifeline = -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    pid_t pid = fork();

    if (pid == 0) {
        close(ends[1]);
        stand_by(trimmer, array->file->fd, ends[0]);
    }
    int result = pid < 0 ? error_from_errno(error, "cannot start a process") : 0;

    close(ends[0]);
    trimmer->lifeline = ends[1];
    trimmer->pid = pid;
    return result;
}

void array_close(struct array *array)
{
    struct trimmer *trimmer = array->trimmer;

    if (!trimmer)
        return;
    close(trimmer->lifeline);
    while (trimmer->pid > 0 && waitpid(trimmer->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    munmap(trimmer, sizeof *trimmer);
}

void array_shape_of_line(const struct geometry *geometry, struct npy_header *header)
{
    struct format part = geometry->format;
    uint64_t samples = (uint64_t)geometry->samples * geometry->channels;

    *header = (struct npy_header){0};
    part.is_complex = false;
    bool as_pairs = !npy_set_format(header, geometry->format);

    if (geometry->line_bits != samples * format_sample_bits(geometry->format) ||
        (as_pairs && !npy_set_format(header, part))) {
        npy_set_format(header, (struct format){.type = SAMPLE_U8});
        if (geometry->line_bits % 8 == 0)
            header->shape[header->dimensions++] = geometry->line_bits / 8;
        return;
    }
    if (geometry->channels > 1 && geometry->planar)
        header->shape[header->dimensions++] = geometry->channels;
    header->shape[header->dimensions++] = geometry->samples;
    if (geometry->channels > 1 && !geometry->planar)
        header->shape[header->dimensions++] = geometry->channels;
    if (as_pairs)
        header->shape[header->dimensions++] = 2;
}

static void format_header(const struct array *array, struct array_size size,
                          char bytes[NPY_HEADER_BYTES])
{
    struct npy_header header;

    array_shape_of_line(&array->geometry, &header);
    uint32_t leading = array->form == ARRAY_LINES ? 1 : 2;
    uint64_t *rows = &header.shape[leading - 1];

    memmove(header.shape + leading, header.shape, header.dimensions * sizeof *header.shape);
    header.shape[0] = array->form == ARRAY_FRAMES ? size.frames : 1;
    if (array->form != ARRAY_FRAMES)
        *rows = header.dimensions ? size.lines : size.bytes;
    else if (header.dimensions)
        *rows = array->geometry.lines;
    else
        *rows = geometry_bytes(&array->geometry, array->geometry.lines);
    header.dimensions += leading;
    npy_format_header(&header, bytes);
}

/* The header lies within one page, so a kill cannot cut this write in two. */
static int set_size(struct array *array, struct array_size size, struct error *error)
{
    char header[NPY_HEADER_BYTES];

    if (array->form != ARRAY_RAW) {
        format_header(array, size, header);
        int result = outfile_write_at(array->file, header, sizeof header, 0, error);

        if (result < 0)
            return result;
    }
    if (array->trimmer)
        array->trimmer->bytes = size.bytes;
    array->size = size;
    return 0;
}

int array_begin(struct array *array, bool live, struct error *error)
{
    char header[NPY_HEADER_BYTES];

    if (array->form == ARRAY_RAW)
        return live ? start_trimmer(array, error) : 0;
    format_header(array, array->size, header);
    return outfile_write(array->file, &(struct iovec){header, sizeof header}, 1, error);
}

static uint64_t stored_bytes(const struct array *array, uint32_t lines)
{
    return geometry_bytes(&array->geometry,
                          array->form == ARRAY_FRAMES ? array->geometry.lines : lines);
}

/* NaN where the items are floats in this machine's order, so that it cannot pass for a result. */
static int write_padding(const struct array *array, uint64_t bytes, struct error *error)
{
    struct npy_header items;
    union {
        float narrow[PADDING_BYTES / sizeof(float)];
        double wide[PADDING_BYTES / sizeof(double)];
    } padding = {0};
    int result = 0;

    array_shape_of_line(&array->geometry, &items);
    if ((items.kind == 'f' || items.kind == 'c') && !items.big_endian)
        for (size_t i = 0; i < COUNT_OF(padding.narrow); i++) {
            if (array->geometry.format.type == SAMPLE_F32)
                padding.narrow[i] = NAN;
            else
                padding.wide[i / 2] = NAN;
        }
    for (; bytes && result == 0; bytes -= min_u64(bytes, sizeof padding))
        result = outfile_write(array->file,
                               &(struct iovec){&padding, min_u64(bytes, sizeof padding)}, 1, error);
    return result;
}

int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error)
{
    struct array_size size = array->size;
    struct iovec parts[BATCH_FRAMES];
    size_t waiting = 0;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t bytes = geometry_bytes(&array->geometry, frames[i].lines);
        uint64_t stored = stored_bytes(array, frames[i].lines);

        size.frames++;
        size.lines += frames[i].lines;
        size.bytes += stored;
        parts[waiting++] = (struct iovec){(void *)frames[i].data, bytes};
        if (stored > bytes || i + 1 == count) {
            result = outfile_write(array->file, parts, waiting, error);
            waiting = 0;
        }
        if (stored > bytes && result == 0)
            result = write_padding(array, stored - bytes, error);
    }
    return result < 0 ? result : set_size(array, size, error);
}

int array_remove(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error)
{
    struct array_size size = array->size;

    for (size_t i = 0; i < count; i++) {
        size.frames--;
        size.lines -= frames[i].lines;
        size.bytes -= stored_bytes(array, frames[i].lines);
    }
    uint64_t header_bytes = array->form == ARRAY_RAW ? 0 : NPY_HEADER_BYTES;
    int result = count ? set_size(array, size, error) : 0;

    return result < 0 ? result : outfile_truncate(array->file, header_bytes + size.bytes, error);
}
