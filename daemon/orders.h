/* What the daemon tells a new engine. */
#pragma once

#include "daemon/daemon.h"

/* Sends all that an engine needs to serve. The socket holds that much, so this never waits. */
int orders_send(const struct daemon *daemon, uint32_t device, int socket);

/* What the size of the rings and recipes adds to the time that one order may take. */
uint64_t orders_extra_ns(const struct daemon *daemon);
