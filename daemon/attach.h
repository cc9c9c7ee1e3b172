/* frames.sock: greets clients, hands them to the dispatcher, and frees what they leave. */
#pragma once

#include "daemon/daemon.h"

int attach_open(struct daemon *daemon, struct error *error);
void attach_start(struct attach *attach);

/* Frees the clients that the dispatcher is done with. */
void attach_collect(struct attach *attach);

/* Drops the clients whom the settings now in force do not allow. */
void attach_check_rights(struct attach *attach);

/* Lets every client go, to look for the next daemon. Accepts NULL. Free once the loop has ended. */
void attach_close(struct attach *attach);
