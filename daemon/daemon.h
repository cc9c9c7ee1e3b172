/* The daemon as its control loop sees it. All of this belongs to that loop's thread. */
#pragma once

#include "daemon/access.h"
#include "daemon/dispatch/thread.h"
#include "daemon/rings.h"

#include <uv.h>

struct daemon {
    /* Made before daemon_run(), and unchanged by it. */
    struct config *config;
    struct access *access;
    struct rings rings;
    const char *runtime_dir;

    uv_loop_t loop;
    struct dispatcher *dispatcher;
    struct attach *attach;
    struct control *control;
    struct supervisor *supervisor;
    uint64_t started_ns;
    bool stopping;
};

/* Serves until a signal says to stop. */
int daemon_run(struct daemon *daemon, struct error *error);
