/* The metrics of the streams that --levels names. */
#pragma once

#include "client/flow/metrics/follower.h"

/* Where the daemon does not answer, none is fresh and none has values. */
void gauges_print(FILE *file, struct follower *followers, size_t count, bool is_up);
