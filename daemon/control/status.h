/* The results of the control methods `status` and `health`, which docs/control.md describes. */
#pragma once

#include "daemon/control/stats.h"

/* Each returns a new reference, or NULL without memory. */
json_t *status_report(const struct daemon *daemon, const struct snapshot *snapshot);
json_t *health_report(const struct daemon *daemon, const struct snapshot *snapshot);
