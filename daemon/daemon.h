/* The daemon as its control loop sees it. All of this belongs to that loop's thread. */
#pragma once

#include "daemon/clients/handover.h"
#include "daemon/config/access.h"
#include "daemon/dispatch/thread.h"
#include "daemon/slots/slots.h"

#include <uv.h>

/* One generation of settings, and what is made from them. */
struct setup {
    struct config *config;
    struct access *access;
    struct rings rings;
};

struct daemon {
    /* Filled in before daemon_run(). */
    const char *config_path;
    const char *runtime_dir;
    struct setup live;

    const struct setup *prepared; /* a change that is under way, or NULL */
    json_t *history;              /* see history.h */
    struct handover handover;
    uv_loop_t loop;
    struct dispatcher *dispatcher;
    struct attach *attach;
    struct guests *guests;
    struct control *control;
    struct changes *changes;
    struct service *service;
    struct supervisor *supervisor;
    uint64_t started_ns;
    bool stopping;
};

/* Tells one run of the daemon from the next, in which generations count from the start again. */
static inline uint32_t daemon_instance(const struct daemon *daemon)
{
    return (uint32_t)daemon->started_ns;
}

/* Serves until a signal says to stop. */
int daemon_run(struct daemon *daemon, struct error *error);
