/* The attached clients, and those that are expected back, as the control loop keeps them. */
#pragma once

#include "daemon/clients/handover.h"
#include "daemon/config/access.h"
#include "daemon/dispatch/thread.h"

#include <uv.h>

struct connection {
    struct wired_client wired; /* its socket is -1 while it is expected */
    struct connection *next;
    struct connections *connections;
    struct shm link_memory;
    struct peer peer;
    char stream[NAME_BYTES];
    uint32_t leased_token;
    bool collected;
    /* A forked child keeps the socket open, so the process is watched too; -1 if it cannot be. */
    int pidfd;
    uv_poll_t death;
};

struct connections {
    struct dispatcher
        *dispatcher;          /* until its owner sets this, it can only be told whom to expect */
    struct handover handover; /* which the owner opens and closes */
    struct connection *first;
    uv_timer_t review;
    bool closed;
};

/* For one that is zeroed. */
void connections_init(struct connections *connections, uv_loop_t *loop);

/* For dispatch_resume(): a client that stands for one of the last daemon's, or NULL. */
struct client *connections_expect(struct connections *connections, const char *stream,
                                  enum wire_role role, const struct client_entry *entry);

/* One that is not attached yet, with a link and any lease, under `token`; or NULL. */
struct connection *connection_create(struct connections *connections,
                                     const struct wire_hello *hello, const struct peer *peer,
                                     int socket, uint32_t ring_length, uint32_t token,
                                     struct error *error);

/* After an attempt to attach it. One that is kept takes its socket and `peer`. */
void connection_keep(struct connection *conn, struct peer *peer);
void connection_discard(struct connection *conn);

/* Detaches those who are expected back and will not come. */
void connections_review(struct connections *connections);

/* Frees the clients that the dispatcher is done with. */
void connections_collect(struct connections *connections);

/* On the dispatcher's thread: drops the clients whom `access` does not allow. */
void connections_drop_unwelcome(const struct connections *connections, struct dispatch *dispatch,
                                const struct access *access);

/* Lets every client go, to look for the next daemon. */
void connections_close(struct connections *connections);

/* Once the dispatcher's thread has ended. */
void connections_free(struct connections *connections);

/* For uv_close(), where the handle lies in its `data`. */
void handle_free_data(uv_handle_t *handle);
