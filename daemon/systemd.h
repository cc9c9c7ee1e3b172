/* What systemd is told and what it hands over. Without systemd all of this does nothing. */
#pragma once

#include "daemon/daemon.h"

/* Free `daemon->service` once the loop has ended. */
int service_open(struct daemon *daemon, struct error *error);

/* The listening socket of that path and type from socket activation, or -1. */
int service_inherited_socket(const char *path, int type);

/* Also starts the status line and the watchdog. */
void service_ready(struct service *service);
void service_reloading(struct service *service, bool begins);
void service_stopping(void);

/* Logs why the daemon ends, and leaves that as the status line. */
void service_failed(const struct error *why);
