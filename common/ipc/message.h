/* One message, with descriptors, on a Unix packet socket. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define MESSAGE_MAX_FDS 4

struct message_fds {
    int items[MESSAGE_MAX_FDS];
    size_t count;
};

/* Blocks only on a blocking socket. `fds` may be NULL. */
int message_send(int socket, const void *message, size_t bytes, const struct message_fds *fds);

/*
 * Returns the message's whole length, even where only `bytes` of it fit; -ECONNRESET at a hang-up.
 * Descriptors are discarded where `fds` is NULL.
 */
ssize_t message_receive(int socket, void *message, size_t bytes, struct message_fds *fds);

/* Hands one over, so that message_fds_close() leaves it open. */
int message_fds_take(struct message_fds *fds, size_t index);
void message_fds_close(struct message_fds *fds);
