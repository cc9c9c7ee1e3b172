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
#define RECODED_BYTES (256 * KIB) /* are written at once, beside a line that overflows them */
#define MOST_DESCRIPTORS 1024     /* more than recording every stream opens */

/*
 * SIGKILL can end a write midway, and some files have no header to say which part of it counts. So
 * a child cuts it back to `bytes` once this process has gone. This lies in memory that they share.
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

int array_start_trimmer(struct array *array, struct error *error)
{
    struct trimmer *trimmer =
        mmap(NULL, sizeof *trimmer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    if (trimmer == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    array->trimmer = trimmer;
    trimmer->bytes = array->offset + array->size.bytes;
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

    free(array->recoded);
    if (!trimmer)
        return;
    close(trimmer->lifeline);
    while (trimmer->pid > 0 && waitpid(trimmer->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    munmap(trimmer, sizeof *trimmer);
}

bool array_holds_bytes(const struct geometry *geometry)
{
    struct format part = {.type = geometry->format.type};
    uint64_t samples = (uint64_t)geometry->samples * geometry->channels;

    return geometry->line_bits != samples * format_sample_bits(geometry->format) ||
           !npy_set_format(&(struct npy_header){0}, part);
}

void array_shape_of_line(const struct geometry *geometry, struct npy_header *header)
{
    struct format part = geometry->format;

    *header = (struct npy_header){0};
    if (array_holds_bytes(geometry)) {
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
    part.is_complex = false;
    if (!npy_set_format(header, geometry->format) && npy_set_format(header, part))
        header->shape[header->dimensions++] = 2;
}

void array_shape(const struct geometry *geometry, enum array_form form, uint64_t bytes,
                 struct npy_header *header)
{
    array_shape_of_line(geometry, header);
    uint64_t frame_bytes = geometry_bytes(geometry, geometry->lines);
    uint64_t row_bytes = header->dimensions ? geometry->line_bits / 8 : 1;
    uint32_t leading = form == ARRAY_LINES ? 1 : 2;

    memmove(header->shape + leading, header->shape, header->dimensions * sizeof *header->shape);
    header->shape[0] = form == ARRAY_FRAMES ? bytes / frame_bytes : 1;
    header->shape[leading - 1] = (form == ARRAY_FRAMES ? frame_bytes : bytes) / row_bytes;
    header->dimensions += leading;
}

void array_split_volumes(struct npy_header *header, uint64_t volume)
{
    if (!volume)
        return;
    memmove(header->shape + 1, header->shape, header->dimensions++ * sizeof *header->shape);
    header->shape[0] /= volume;
    header->shape[1] = volume;
}

int array_grow(struct array *array, struct array_size size, struct error *error)
{
    int result = array->counter ? array->counter(array->context, size, error) : 0;

    if (result < 0)
        return result;
    if (array->trimmer)
        array->trimmer->bytes = array->offset + size.bytes;
    array->size = size;
    return 0;
}

int array_shrink(struct array *array, struct array_size size, struct error *error)
{
    int result = size.frames == array->size.frames && size.bytes == array->size.bytes
                     ? 0
                     : array_grow(array, size, error);

    return result < 0 ? result : outfile_truncate(array->file, array->offset + size.bytes, error);
}

int array_begin(struct array *array, uint64_t offset, array_counter *counter, void *context,
                struct error *error)
{
    array->offset = offset;
    array->counter = counter;
    array->context = context;
    int result = array_grow(array, array->size, error);

    return result < 0 ? result : outfile_truncate(array->file, offset, error);
}

int array_recode(struct array *array, struct recoding recoding, struct error *error)
{
    array->recoding = recoding;
    array->geometry = recoding.to;
    if (array->recoded || (recoding_is_idle(&recoding) && !array->by_channel))
        return 0;
    array->recoded = malloc(RECODED_BYTES + geometry_bytes(&array->geometry, 1));
    return array->recoded ? 0 : error_set(error, -ENOMEM, "out of memory");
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

static int append_as_they_are(const struct array *array, const struct sigpipe_frame *frames,
                              size_t count, struct error *error)
{
    struct iovec parts[BATCH_FRAMES];
    size_t waiting = 0;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t bytes = geometry_bytes(&array->geometry, frames[i].lines);
        uint64_t stored = stored_bytes(array, frames[i].lines);

        parts[waiting++] = (struct iovec){(void *)frames[i].data, bytes};
        if (stored > bytes || i + 1 == count) {
            result = outfile_write(array->file, parts, waiting, error);
            waiting = 0;
        }
        if (stored > bytes && result == 0)
            result = write_padding(array, stored - bytes, error);
    }
    return result;
}

static int write_recoded(struct array *array, struct error *error)
{
    struct iovec waiting = {array->recoded, array->recoded_bytes};

    array->recoded_bytes = 0;
    return outfile_write(array->file, &waiting, 1, error);
}

static int recode_frame(struct array *array, const struct sigpipe_frame *frame, struct error *error)
{
    uint32_t passes = array->by_channel ? array->geometry.channels : 1;
    uint64_t row_bytes = geometry_bytes(&array->geometry, 1) / passes;
    uint64_t padding = stored_bytes(array, frame->lines) / passes - frame->lines * row_bytes;
    int result = 0;

    for (uint32_t pass = 0; pass < passes && result == 0; pass++) {
        for (uint32_t line = 0; line < frame->lines && result == 0; line++) {
            unsigned char *row = array->recoded + array->recoded_bytes;

            if (array->by_channel)
                recode_channel(&array->recoding, frame->data, line, pass, row);
            else
                recode_line(&array->recoding, frame->data, line, row);
            array->recoded_bytes += row_bytes;
            if (array->recoded_bytes >= RECODED_BYTES || (padding && line + 1 == frame->lines))
                result = write_recoded(array, error);
        }
        if (padding && result == 0)
            result = write_padding(array, padding, error);
    }
    return result;
}

static int append_recoded(struct array *array, const struct sigpipe_frame *frames, size_t count,
                          struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = recode_frame(array, &frames[i], error);
    return result < 0 ? result : write_recoded(array, error);
}

int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error)
{
    struct array_size size = array->size;
    int result = array->recoded ? append_recoded(array, frames, count, error)
                                : append_as_they_are(array, frames, count, error);

    for (size_t i = 0; i < count; i++) {
        size.frames++;
        size.lines += frames[i].lines;
        size.bytes += stored_bytes(array, frames[i].lines);
    }
    return result < 0 ? result : array_grow(array, size, error);
}

int array_append_blank(struct array *array, uint64_t frames, struct error *error)
{
    struct array_size size = array->size;
    uint64_t bytes = frames * stored_bytes(array, 0);
    int result = write_padding(array, bytes, error);

    size.bytes += bytes;
    return result < 0 ? result : array_grow(array, size, error);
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
    return array_shrink(array, size, error);
}
