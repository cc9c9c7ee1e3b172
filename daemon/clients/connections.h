/* The attached clients, and those that are expected back, as the control loop keeps them. */
#pragma once

#include "daemon/daemon.h"

struct guest {
    struct wired_client wired; /* its socket is -1 while it is expected */
    struct guest *next;
    struct guests *guests;
    struct shm link_memory;
    struct peer peer;
    char stream[NAME_BYTES];
    bool collected;
    /* A forked child keeps the socket open, so the process is watched too; -1 if it cannot be. */
    int pidfd;
    uv_poll_t death;
};

int guests_open(struct daemon *daemon, struct error *error);

/* For dispatch_resume(): a client that stands for one of the last daemon's, or NULL. */
struct client *guests_expect(struct guests *guests, uint32_t stream, enum wire_role role,
                             const struct client_entry *entry);

/* One that is not attached yet, with a link; or NULL. It does not own `socket` or `peer`. */
struct guest *guest_create(struct guests *guests, const struct wire_hello *hello,
                           const struct peer *peer, int socket, uint32_t ring_length,
                           struct error *error);

/* Opens its lease under `token`, where it needs one and that can be made. */
void guest_lease(struct guest *guest, uint32_t token, bool returns);

/* After guest_lease() and an attempt to attach it. One that is kept takes its socket and `peer`. */
void guest_keep(struct guest *guest, uint32_t leased_token, struct peer *peer);
void guest_discard(struct guest *guest, uint32_t leased_token);

/* Detaches those who are expected back and will not come. */
void guests_review(struct guests *guests);

/* Frees the clients that the dispatcher is done with. */
void guests_collect(struct guests *guests);

/* On the dispatcher's thread: drops the clients whom `access` does not allow. */
void guests_drop_unwelcome(const struct guests *guests, struct dispatch *dispatch,
                           const struct access *access);

/* Lets every client go, to look for the next daemon. Accepts NULL. */
void guests_close(struct guests *guests);

/* Once the dispatcher's thread has ended. Accepts NULL. */
void guests_free(struct guests *guests);
