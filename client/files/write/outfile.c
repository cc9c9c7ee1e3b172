/* Creates, writes and publishes output files. */
#include "client/files/write/outfile.h"

#include "client/cli/paths.h"
#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define FILE_MODE 0666 /* less the umask */
#define SHORT_NAME_BYTES 64

/* The file `name` in the folder of `path`. */
static int name_beside(char beside[PATH_MAX], const char *path, const char *name,
                       struct error *error)
{
    return path_join(beside, path, (size_t)(basename(path) - path), name, error);
}

static int resolve_new(struct outfile *file, const char *path, struct error *error)
{
    char given[PATH_MAX];
    char directory[PATH_MAX + 1];
    int result = name_beside(given, path, ".", error);

    if (result < 0)
        return result;
    if (!realpath(given, directory))
        return error_from_errno(error, "cannot create %s", path);
    size_t length = strlen(directory);

    directory[length] = '/';
    return path_join(file->path, directory, length + 1, basename(path), error);
}

int outfile_plan(struct outfile *file, const char *path, bool force, struct error *error)
{
    struct stat status;

    *file = (struct outfile){.name = path, .fd = -1, .force = force};
    if (path_is_dash(path)) {
        file->name = "standard output";
        file->is_stream = true;
        if (isatty(STDOUT_FILENO))
            return error_set(error, -EINVAL, "standard output is a terminal; name a file or pipe");
        return 0;
    }
    if (stat(path, &status) < 0)
        return errno == ENOENT ? resolve_new(file, path, error)
                               : error_from_errno(error, "cannot create %s", path);
    if (S_ISDIR(status.st_mode))
        return error_set(error, -EISDIR, "%s is a directory; name a file in it", path);
    file->is_stream = !S_ISREG(status.st_mode);
    if (file->is_stream)
        return path_join(file->path, path, strlen(path), "", error);
    if (!realpath(path, file->path))
        return error_from_errno(error, "cannot replace %s", path);
    return 0;
}

static int choose_hidden_name(struct outfile *file, struct error *error)
{
    char name[SHORT_NAME_BYTES];

    snprintf(name, sizeof name, ".sigpipe-%d-%" PRIx64, getpid(), clock_now_ns());
    return name_beside(file->hidden, file->path, name, error);
}

static int create_unnamed(struct outfile *file, struct error *error)
{
    char directory[PATH_MAX];
    int result = name_beside(directory, file->path, "", error);

    if (result < 0)
        return result;
    file->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, FILE_MODE);
    if (file->fd < 0 && errno == EOPNOTSUPP) { /* NFS, FAT and others */
        result = choose_hidden_name(file, error);
        if (result == 0)
            file->fd = open(file->hidden, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, FILE_MODE);
    }
    if (file->fd >= 0)
        return 0;
    *file->hidden = '\0';
    return result < 0 ? result : error_from_errno(error, "cannot create %s", file->name);
}

int outfile_create(struct outfile *file, struct error *error)
{
    struct stat replaced;

    if (file->is_stream) {
        file->fd = *file->path ? open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY)
                               : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        return file->fd < 0 ? error_from_errno(error, "cannot open %s", file->name) : 0;
    }
    int result = create_unnamed(file, error);

    /* What replaces a private file is as private. */
    if (result == 0 && stat(file->path, &replaced) == 0)
        fchmod(file->fd, replaced.st_mode & ACCESSPERMS);
    return result;
}

int outfile_reopen(struct outfile *file, const char *path, const struct stat *was,
                   struct error *error)
{
    struct stat is;

    *file = (struct outfile){.name = file->path};
    snprintf(file->path, sizeof file->path, "%s", path);
    file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0 || fstat(file->fd, &is) < 0)
        return error_from_errno(error, "cannot open %s", path);
    return is_same_file(was, &is) ? 0 : error_set(error, -ESTALE, "%s has been replaced", path);
}

int outfile_write(const struct outfile *file, struct iovec *parts, size_t count,
                  struct error *error)
{
    while (count) {
        if (file->interruptible && stop_requested())
            return error_set(error, -EINTR, "interrupted");
        ssize_t done = writev(file->fd, parts, (int)count);

        if (done < 0 && errno == EAGAIN) /* someone left the pipe non-blocking */
            poll(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, STOP_POLL_MS);
        else if (done < 0 && errno != EINTR)
            return error_from_errno(error, "cannot write %s", file->name);
        if (done < 0)
            continue;
        for (; count && (size_t)done >= parts->iov_len; count--)
            done -= (ssize_t)parts++->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + done, parts->iov_len - (size_t)done};
    }
    return 0;
}

int outfile_write_at(const struct outfile *file, const void *data, size_t size, uint64_t offset,
                     struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(file->fd, (const char *)data + done, size - done, (off_t)(offset + done));

        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return error_from_errno(error, "cannot write %s", file->name);
    }
    return 0;
}

int outfile_truncate(const struct outfile *file, uint64_t size, struct error *error)
{
    if (ftruncate(file->fd, (off_t)size) < 0 || lseek(file->fd, (off_t)size, SEEK_SET) < 0)
        return error_from_errno(error, "cannot write %s", file->name);
    return 0;
}

int outfile_check(const struct outfile *file, struct error *error)
{
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0 || (close(copy) < 0 && errno != EINTR))
        return error_from_errno(error, "cannot write %s", file->name);
    return 0;
}

int outfile_sync(const struct outfile *file, struct error *error)
{
    if (!file->is_stream && fsync(file->fd) < 0)
        return error_from_errno(error, "cannot sync %s to the disk", file->name);
    return 0;
}

int outfile_sync_name(const struct outfile *file, struct error *error)
{
    char directory[PATH_MAX];
    int result = name_beside(directory, file->path, "", error);

    if (result < 0 || file->is_stream)
        return result;
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* A folder may be unreadable or have been moved, and some file systems sync no folders. */
    if ((fd < 0 || fsync(fd) < 0) && errno != EACCES && errno != ENOENT && errno != EINVAL)
        result = error_from_errno(error, "cannot sync the folder of %s to the disk", file->name);
    if (fd >= 0)
        close(fd);
    return result;
}

static int link_as(const struct outfile *file, const char *path)
{
    char unnamed[SHORT_NAME_BYTES];

    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

int outfile_name_hidden(struct outfile *file, struct error *error)
{
    if (*file->hidden)
        return 0;
    if (choose_hidden_name(file, error) == 0 && link_as(file, file->hidden) == 0)
        return 0;
    *file->hidden = '\0';
    return error_from_errno(error, "cannot create %s", file->name);
}

bool outfile_replaces(const struct outfile *file)
{
    struct stat status;

    return !file->is_stream && lstat(file->path, &status) == 0;
}

int outfile_refuse_existing(const struct outfile *file, struct error *error)
{
    if (!file->force && outfile_replaces(file))
        return error_set(error, -EEXIST, "%s exists; add --force to replace it", file->name);
    return 0;
}

int outfile_publish(struct outfile *file, struct error *error)
{
    if (file->is_stream)
        return 0;
    if (!*file->hidden && link_as(file, file->path) == 0)
        return 0;
    int result = outfile_refuse_existing(file, error);

    /* Only a rename replaces a file in one step, and that needs a name to start from. */
    if (result == 0)
        result = outfile_name_hidden(file, error);
    if (result < 0)
        return result;
    if (rename(file->hidden, file->path) < 0)
        return error_from_errno(error, "cannot create %s", file->name);
    *file->hidden = '\0';
    return 0;
}

int outfile_publish_synced(struct outfile *file, struct error *error)
{
    int result = outfile_sync(file, error);

    if (result == 0)
        result = outfile_publish(file, error);
    return result < 0 ? result : outfile_sync_name(file, error);
}

void outfile_close(struct outfile *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (*file->hidden)
        unlink(file->hidden);
    file->fd = -1;
    *file->hidden = '\0';
}
