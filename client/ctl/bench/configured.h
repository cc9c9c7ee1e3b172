/* What the benchmark takes from a user's config. It only reads files. */
#pragma once

#include "client/ctl/bench/workload.h"

/*
 * The pipeline `name`, or for NULL the only one, with its input. The config's keys for the daemon
 * go into `daemon`, unless that has them. Free the workload even after a failure.
 */
int configured_read(const char *path, const char *name, struct workload *workload,
                    struct daemon_settings *daemon, struct error *error);
