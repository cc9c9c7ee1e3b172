/* The results of the control methods `status` and `health`, which docs/control.md describes. */
#pragma once

#include "daemon/control/stats.h"

/* Each returns a new reference, or NULL without memory. */
json_t *status_report(const struct stats *stats);
json_t *health_report(const struct stats *stats);
