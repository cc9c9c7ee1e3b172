/* Unnamed temporary files, in memory where they are small. */
#include "client/files/read/spool.h"

#include "client/cli/paths.h"
#include "client/cli/stop.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_IN_MEMORY (80 * MIB)
#define LARGE_FILES_FOLDER "/var/tmp" /* /tmp may be memory */
#define COPY_BYTES MIB

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");

    return chosen && *chosen ? chosen : LARGE_FILES_FOLDER;
}

static int refuse(uint64_t bytes, struct error *error)
{
    if (bytes == SIZE_UNKNOWN)
        return error_from_errno(error, "reading it takes a copy in %s (TMPDIR names another)",
                                folder());
    return error_from_errno(error, "reading it takes %.1f MiB in %s (TMPDIR names another)",
                            (double)bytes / MIB, folder());
}

int spool_create(uint64_t bytes, struct error *error)
{
    char path[PATH_MAX];
    int fd = bytes <= MOST_IN_MEMORY ? memfd_create("spool", MFD_CLOEXEC) : -1;

    if (fd >= 0)
        return fd;
    int result = path_join(path, folder(), strlen(folder()), "/sigpipe-XXXXXX", error);

    if (result < 0)
        return result;
    if ((fd = mkostemp(path, O_CLOEXEC)) >= 0 && unlink(path) == 0 &&
        (bytes == SIZE_UNKNOWN || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes) == 0 ||
         errno == EOPNOTSUPP))
        return fd;
    result = refuse(bytes, error);
    close(fd);
    return result;
}

int spool_write(int fd, const void *data, size_t size, struct error *error)
{
    for (size_t done = 0; done < size && !stop_requested();) {
        ssize_t written = write(fd, (const char *)data + done, size - done);

        if (written < 0 && errno != EINTR)
            return refuse(SIZE_UNKNOWN, error);
        done += written < 0 ? 0 : (size_t)written;
    }
    return stop_requested() ? error_set(error, -EINTR, "interrupted") : 0;
}

int spool_open(int fd, struct infile **file, struct error *error)
{
    lseek(fd, 0, SEEK_SET);
    return infile_adopt(fd, file, error);
}

int spool_copy(struct reader *reader, uint64_t bytes, struct infile **file, struct error *error)
{
    void *buffer = malloc(COPY_BYTES);
    int fd = buffer ? spool_create(bytes, error) : error_set(error, -ENOMEM, "out of memory");
    int result = fd < 0 ? fd : 0;

    *file = NULL;
    for (int64_t got = COPY_BYTES; result == 0 && got == COPY_BYTES;) {
        got = reader->read(reader, buffer, COPY_BYTES, error);
        result = got < 0 ? (int)got : spool_write(fd, buffer, (size_t)got, error);
    }
    free(buffer);
    if (result == 0)
        return spool_open(fd, file, error);
    close(fd);
    return result;
}
