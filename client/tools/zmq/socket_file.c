/* Listens at an ipc:// path in ZeroMQ's place, which would delete whatever is there. */
#include "client/tools/zmq/socket_file.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns its length, or 0 where the path is too long. */
static socklen_t address_of(const char *path, struct sockaddr_un *address)
{
    size_t length = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length >= sizeof address->sun_path)
        return 0;
    memcpy(address->sun_path, path, length);
    if (*path == '@')
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

/* The errno of a call to it, or 0. */
static int call(const char *path, int type)
{
    struct sockaddr_un address;
    socklen_t length = address_of(path, &address);
    int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    int failure = connect(fd, (struct sockaddr *)&address, length) < 0 ? errno : 0;

    close(fd);
    return failure;
}

static int remove_if_stale(const char *path, struct error *error)
{
    struct stat status;

    if (*path != '@' && lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket; choose another path",
                         path);
    /* Linux turns a call of the wrong type away before a listener sees it, so that comes first. */
    int failure = *path == '@' ? 0 : call(path, SOCK_DGRAM);

    if (failure == ECONNREFUSED)
        failure = call(path, SOCK_STREAM);
    if (failure == 0 || failure == EPROTOTYPE || failure == EAGAIN)
        return error_set(error, -EADDRINUSE,
                         "another program is listening at %s; stop it, or choose another path",
                         path);
    if (failure == ECONNREFUSED)
        failure = unlink(path) < 0 ? errno : 0;
    if (failure && failure != ENOENT)
        return error_set(error, -EIO, "cannot replace the socket %s: %s", path, strerror(failure));
    return 0;
}

int socket_file_listen(const char *path, struct error *error)
{
    struct sockaddr_un address;
    socklen_t length = address_of(path, &address);

    if (!*path || !length)
        return error_set(error, -EINVAL,
                         "cannot listen at '%s': a socket's path has 1 to %zu bytes", path,
                         sizeof address.sun_path - 1);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int result = fd < 0 ? -1 : bind(fd, (struct sockaddr *)&address, length);

    if (result < 0 && errno == EADDRINUSE) {
        if ((result = remove_if_stale(path, error)) < 0) {
            close(fd);
            return result;
        }
        result = bind(fd, (struct sockaddr *)&address, length);
    }
    if (result == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_format(error, "cannot listen at %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -EIO;
}

void socket_file_remove(const char *path)
{
    remove_if_stale(path, &(struct error){""});
}
