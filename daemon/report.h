/* What the daemon says unasked: events and health in the log, and its status to systemd. */
#pragma once

#include "daemon/control/status.h"

/* Logs what the dispatcher has found. */
void report_events(struct dispatcher *dispatcher);

/* Tells systemd, if it is there. The status line and the watchdog go on until the loop ends. */
void report_ready(uv_loop_t *loop, const struct stats_source *watched);
