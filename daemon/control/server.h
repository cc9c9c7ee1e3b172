/* control.sock: reads requests a line at a time, and writes their answers. */
#pragma once

#include "daemon/daemon.h"

int control_open(struct daemon *daemon, struct error *error);
void control_start(struct control *control);

/* Accepts NULL. Free it once the loop has ended. */
void control_close(struct control *control);
