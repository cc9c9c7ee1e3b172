/* One message, with descriptors, on a Unix packet socket. */
#include "common/ipc/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

int message_send(int socket, const void *message, size_t bytes, const struct message_fds *fds)
{
    struct iovec body = {.iov_base = (void *)message, .iov_len = bytes};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    union rights rights;

    memset(&rights, 0, sizeof rights);
    if (fds && fds->count) {
        size_t fd_bytes = fds->count * sizeof(int);

        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(fd_bytes);
        memcpy(CMSG_DATA(&rights.header), fds->items, fd_bytes);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(fd_bytes);
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t message_receive(int socket, void *message, size_t bytes, struct message_fds *fds)
{
    struct iovec body = {.iov_base = message, .iov_len = bytes};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    union rights rights;

    if (fds) {
        fds->count = 0;
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof rights;
    }
    ssize_t length = recvmsg(socket, &packet, MSG_TRUNC | MSG_CMSG_CLOEXEC);

    /* A peer that closed with our message unread: this error comes once, before its answer. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(socket, &packet, MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return length < 0 ? -errno : -ECONNRESET;

    struct cmsghdr *header = CMSG_FIRSTHDR(&packet);

    if (fds && header && header->cmsg_type == SCM_RIGHTS) {
        fds->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->items, CMSG_DATA(header), fds->count * sizeof(int));
    }
    return length;
}

int message_fds_take(struct message_fds *fds, size_t index)
{
    int fd = fds->items[index];

    fds->items[index] = -1;
    return fd;
}

void message_fds_close(struct message_fds *fds)
{
    while (fds->count)
        if (fds->items[--fds->count] >= 0)
            close(fds->items[fds->count]);
}
