/* frames.sock: greets clients, and hands them to the dispatcher. */
#pragma once

#include "daemon/daemon.h"

int attach_open(struct daemon *daemon, struct error *error);
void attach_start(struct attach *attach);

/* Accepts NULL. Free once the loop has ended. */
void attach_close(struct attach *attach);
