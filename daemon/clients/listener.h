/* A listening socket, and a bound on the callers that may be connected to it at once. */
#pragma once

#include "daemon/config/access.h"

#include <sys/un.h>
#include <uv.h>

/*
 * Connections to one socket that are not attached clients. Past this one of them makes way for each
 * new one, so that neither a flood nor idle connections keep anybody out.
 */
#define LISTENER_MAX_CALLERS 128

/* The first member of what a listener's owner keeps for each connection. */
struct caller {
    struct listener *listener;
    struct peer peer;
};

/* Its owner fills in the first group before listener_start(). */
struct listener {
    /* Takes over the socket, unless it returns NULL. The listener fills the caller in. */
    struct caller *(*arrive)(struct listener *listener, int socket, const struct peer *peer);
    void (*evict)(struct caller *caller); /* must call listener_leave() */
    void *owner;

    int socket;
    struct sockaddr_un address;
    uv_poll_t poll;
    uv_timer_t pause;
    bool is_open;
    bool inherited;                               /* from systemd, whose socket it stays */
    struct caller *callers[LISTENER_MAX_CALLERS]; /* oldest first */
    size_t caller_count;
};

/* Callers can connect from here on, and wait until listener_start(). */
int listener_open(struct listener *listener, uv_loop_t *loop, const char *runtime_dir,
                  const char *name, int type, struct error *error);
void listener_start(struct listener *listener);

/* Evicts every caller and removes the socket. Accepts one that never opened. */
void listener_close(struct listener *listener);

void listener_leave(struct caller *caller);
