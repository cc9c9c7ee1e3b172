/* Opens the file that `process` writes. */
#pragma once

#include "client/ctl/process/setup.h"
#include "client/files/write/sink.h"

struct result_flags {
    const char *orientation; /* "up", "down" or NULL */
    bool axes;
    bool force;
    bool no_sync;
};

/* Close `*sink` after a failure too. */
int result_begin(const char *path, const struct result_flags *flags, const struct setup *setup,
                 const struct source *source, struct sink **sink, struct error *error);
