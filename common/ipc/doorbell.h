/* Wakes a sleeper with a byte on a socket, which no peer can make block. */
#pragma once

#include "common/ipc/ring.h"

/* Call after publishing. Sends a byte only if `asleep` is raised. */
void doorbell_ring(struct word *asleep, int socket);

/* The same without the fence, so it may miss a peer that is just falling asleep. */
void doorbell_try(struct word *asleep, int socket);

/* Reads the bytes that wait, up to a bound. Returns their count, or -ECONNRESET at a hang-up. */
int doorbell_drain(int socket);
