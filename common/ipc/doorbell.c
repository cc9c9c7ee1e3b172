/* Wakes a sleeper with a byte on a socket, which no peer can make block. */
#include "common/ipc/doorbell.h"

#include <sys/socket.h>

#define DRAIN_BYTES 16

void doorbell_ring(struct word *asleep, int socket)
{
    sleeper_fence();
    doorbell_try(asleep, socket);
}

void doorbell_try(struct word *asleep, int socket)
{
    /* A full socket has woken its reader already, and a closed one shows as a hang-up. */
    if (sleeper_claim(asleep))
        send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int doorbell_drain(int socket)
{
    char byte;
    int count = 0;

    while (count < DRAIN_BYTES) {
        ssize_t length = recv(socket, &byte, 1, MSG_DONTWAIT);

        if (length < 0 && errno == EAGAIN)
            break;
        if (length <= 0)
            return -ECONNRESET;
        count++;
    }
    return count;
}
