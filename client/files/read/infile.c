/* Reads files and pipes. */
#include "client/files/read/infile.h"

#include "client/cli/paths.h"
#include "client/cli/stop.h"
#include "common/base/numbers.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PIPE_BYTES MIB /* the most that Linux grants without privilege */

int infile_read_at(const struct infile *file, void *data, size_t size, uint64_t offset,
                   struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)data + done, size - done, (off_t)(offset + done));

        if (got == 0)
            return error_set(error, -EIO, "the file shrank while it was being read");
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return error_from_errno(error, "cannot read");
    }
    return 0;
}

/* A pause, however long, is not the end: only read() returning 0 is. */
static int64_t read_pipe(const struct infile *file, unsigned char *data, size_t size,
                         struct error *error)
{
    uint64_t due = file->on_idle.run ? stop_next_poll_ns() : NO_DEADLINE;
    size_t done = 0;

    while (done < size && !stop_requested()) {
        if (file->on_idle.run && clock_now_ns() >= due) {
            int result = file->on_idle.run(file->on_idle.context, error);

            if (result < 0)
                return result;
            due = stop_next_poll_ns();
        }
        if (stop_wait(file->fd, POLLIN, due) < 0)
            continue;
        ssize_t got = read(file->fd, data + done, size - done);

        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR && errno != EAGAIN)
            return error_from_errno(error, "cannot read");
    }
    return (int64_t)done;
}

static int64_t read_infile(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct infile *file = (struct infile *)reader;

    size = min_u64(size, infile_left(file));
    if (file->seekable) {
        int result = infile_read_at(file, data, size, file->position, error);

        file->position += result < 0 ? 0 : size;
        return result < 0 ? result : (int64_t)size;
    }
    size_t held = min_u64(size, file->ahead_bytes);

    memcpy(data, file->ahead, held);
    file->ahead_bytes -= held;
    memmove(file->ahead, file->ahead + held, file->ahead_bytes);
    int64_t got = read_pipe(file, (unsigned char *)data + held, size - held, error);

    if (got < 0)
        return got;
    file->position += held + (uint64_t)got;
    return got + (int64_t)held;
}

static int rewind_infile(struct reader *reader, struct error *error)
{
    struct infile *file = (struct infile *)reader;

    if (!file->seekable)
        return error_set(error, -ESPIPE, "a pipe cannot be read twice");
    file->position = file->start;
    return 0;
}

static void close_infile(struct reader *reader)
{
    struct infile *file = (struct infile *)reader;

    if (file->sharers--)
        return;
    close(file->fd);
    free(file);
}

int infile_open(const char *path, struct infile **opened, struct error *error)
{
    if (!path_is_dash(path))
        return infile_adopt(open(path, O_RDONLY | O_CLOEXEC), opened, error);
    int result = infile_adopt(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), opened, error);

    if (result == 0 && isatty(STDIN_FILENO))
        return error_set(error, -EINVAL, "this is a terminal; pipe samples in, or name a file");
    return result;
}

int infile_adopt(int fd, struct infile **opened, struct error *error)
{
    *opened = NULL;
    if (fd < 0)
        return error_from_errno(error, "cannot open");
    struct infile *file = *opened = calloc(1, sizeof *file);

    if (!file) {
        close(fd);
        return error_set(error, -ENOMEM, "out of memory");
    }
    file->reader = (struct reader){read_infile, rewind_infile, close_infile, NULL};
    file->fd = fd;
    if (fstat(fd, &file->status) < 0)
        return error_from_errno(error, "cannot open");
    if (S_ISDIR(file->status.st_mode))
        return error_set(error, -EISDIR, "this is a directory; name a file in it");
    file->seekable = S_ISREG(file->status.st_mode);
    infile_unmark(file);
    if (file->seekable)
        file->position = min_u64((uint64_t)lseek(file->fd, 0, SEEK_CUR), file->end);
    else if (S_ISFIFO(file->status.st_mode))
        fcntl(file->fd, F_SETPIPE_SZ, (int)PIPE_BYTES);
    file->start = file->position;
    return 0;
}

/* A failure to read is left for the read that follows to report. */
int infile_peek_by(struct infile *file, size_t index, uint64_t deadline_ns)
{
    struct error ignored;

    if (file->seekable && (!file->ahead_bytes || file->ahead_at != file->position)) {
        file->ahead_at = file->position;
        file->ahead_bytes = min_u64(INFILE_PEEK_BYTES, infile_left(file));
        if (infile_read_at(file, file->ahead, file->ahead_bytes, file->position, &ignored) < 0)
            file->ahead_bytes = 0;
    }
    while (!file->seekable && file->ahead_bytes <= index && file->ahead_bytes < INFILE_PEEK_BYTES &&
           (deadline_ns == NO_DEADLINE || stop_wait(file->fd, POLLIN, deadline_ns) == 0) &&
           read_pipe(file, file->ahead + file->ahead_bytes, 1, &ignored) == 1)
        file->ahead_bytes++;
    return index < file->ahead_bytes ? file->ahead[index] : EOF;
}

int infile_peek(struct infile *file, size_t index)
{
    return infile_peek_by(file, index, NO_DEADLINE);
}

bool infile_holds(const struct infile *file, size_t bytes)
{
    int waiting = 0;

    return file->seekable || (ioctl(file->fd, FIONREAD, &waiting) == 0 &&
                              file->ahead_bytes + (size_t)waiting >= bytes);
}

bool infile_has(struct infile *file, size_t distance, const char *pattern, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        int byte = infile_peek(file, distance + i);

        if (byte == EOF || (pattern[i] != '?' && byte != (unsigned char)pattern[i]))
            return false;
    }
    return true;
}

static int refuse_early_end(const char *what, struct error *error)
{
    return error_set(error, -EBADMSG, "the file is truncated: it ends inside %s", what);
}

int infile_take(struct infile *file, void *data, size_t size, const char *what, struct error *error)
{
    int64_t got = read_infile(&file->reader, data, size, error);

    if (got < 0)
        return (int)got;
    return (size_t)got < size ? refuse_early_end(what, error) : 0;
}

int infile_skip(struct infile *file, uint64_t bytes, const char *what, struct error *error)
{
    if (bytes > infile_left(file))
        return refuse_early_end(what, error);
    if (file->seekable) {
        file->position += bytes;
        return 0;
    }
    int64_t got = reader_discard(&file->reader, bytes, error);

    if (got < 0)
        return (int)got;
    return (uint64_t)got < bytes ? refuse_early_end(what, error) : 0;
}

uint64_t infile_left(const struct infile *file)
{
    return file->end == SIZE_UNKNOWN ? SIZE_UNKNOWN : file->end - file->position;
}

void infile_mark_samples(struct infile *file, uint64_t bytes)
{
    file->start = file->position;
    if (bytes < infile_left(file))
        file->end = file->position + bytes;
}

void infile_unmark(struct infile *file)
{
    file->end = file->seekable ? (uint64_t)file->status.st_size : SIZE_UNKNOWN;
}
