/* One engine process, from its start until it is reaped. The daemon never waits for it. */
#pragma once

#include "common/base/locate.h"
#include "daemon/daemon.h"

/* Why a child is out of service. */
struct downfall {
    int code; /* as backend_open() gives; -EBADMSG: wrong results; -EINTR: killed from outside */
    bool had_served;
    bool did_work; /* it finished a job */
    struct error why;
};

struct child;

struct child_events {
    void (*ready)(void *owner, struct child *child);
    /* It serves, and had no memory for a change. It is told nothing more until child_brief(). */
    void (*declined)(void *owner, const struct error *why);
    /* Once, unless it was dismissed. The child is killed, and is not the owner's any more. */
    void (*down)(void *owner, const struct downfall *downfall);
    /* `why`: what its death told of the cause, or NULL. */
    void (*reaped)(void *owner, const char *why);
};

struct child_options {
    enum program program;
    uint32_t device;
    uint32_t id;
    uint64_t step_ns;  /* the time allowed for each step of starting, before its size is counted */
    bool starts_early; /* it takes a pipeline's jobs as soon as that one's plan has passed */
    const struct child_events *events;
    void *owner;
};

int child_start(struct child **child, struct daemon *daemon, const struct child_options *options,
                struct error *error);

/* Acts on what the dispatcher has found: a failure, a hang, or the end of its retirement. */
void child_collect(struct child *child);

/* The settings that it should have are others now. */
void child_brief(struct child *child);
bool child_is_briefed(const struct child *child);

/* It takes no new job, and once its last is published goes down with code 0. */
void child_retire(struct child *child);

/* Tells it to exit, and kills it if it has not in `patience_ns`. Only `reaped` follows. */
void child_dismiss(struct child *child, uint64_t patience_ns);

int child_pid(const struct child *child);
const struct backend_info *child_info(const struct child *child);
