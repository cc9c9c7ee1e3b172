/* What systemd is told. Without systemd all of this does nothing. */
#pragma once

#include "daemon/control/stats.h"

void systemd_starting(void);

/* Also starts the status line and the watchdog, which go on until the loop ends. */
void systemd_ready(uv_loop_t *loop, const struct stats_source *watched);
void systemd_reloading(bool begins);
void systemd_stopping(void);

/* Logs why the daemon ends, and leaves that as the status line. */
void systemd_failed(const struct error *why);
