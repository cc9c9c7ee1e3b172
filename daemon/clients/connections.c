/* Keeps what each client needs in the control loop, and notices when one has gone. */
#include "daemon/clients/connections.h"

#include "daemon/log/log.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* on every architecture; Ubuntu 20.04's headers may lack the name */
#endif

#define REVIEW_MS 50

struct guests {
    struct daemon *daemon;
    struct guest *first;
    struct handover *handover;
    uv_timer_t review;
    bool closed;
};

static struct client *client_of(struct guest *guest)
{
    return &guest->wired.client;
}

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

static void free_guest(struct guest *guest)
{
    if (guest->link_memory.data)
        shm_release(&guest->link_memory);
    else
        free(client_of(guest)->link.memory);
    if (guest->wired.lease >= 0)
        close(guest->wired.lease);
    peer_forget(&guest->peer);
    if (guest->pidfd < 0) {
        free(guest);
        return;
    }
    uv_close((uv_handle_t *)&guest->death, free_data);
    close(guest->pidfd);
}

static void detach_guest(struct dispatch *dispatch, void *guest)
{
    dispatcher_detach(dispatch, &((struct guest *)guest)->wired, NULL);
}

static void on_death(uv_poll_t *poll, int status, int events)
{
    struct guest *guest = poll->data;

    (void)status, (void)events;
    uv_poll_stop(poll);
    dispatcher_call(guest->guests->daemon->dispatcher, detach_guest, guest);
}

static struct guest *allocate(struct guests *guests, const char *stream, enum wire_role role,
                              const struct identity *identity)
{
    struct guest *guest = calloc(1, sizeof *guest);

    if (!guest)
        return NULL;
    guest->guests = guests;
    guest->wired.socket = guest->wired.lease = guest->pidfd = -1;
    guest->wired.client = (struct client){.identity = *identity, .role = role};
    memcpy(guest->stream, stream, NAME_BYTES);
    return guest;
}

struct guest *guest_create(struct guests *guests, const struct wire_hello *hello,
                           const struct peer *peer, int socket, uint32_t ring_length,
                           struct error *error)
{
    struct guest *guest = allocate(guests, hello->stream, hello->role,
                                   &(struct identity){.pid = peer->pid, .uid = peer->uid});

    if (!guest) {
        error_format(error, "the daemon is out of memory");
        return NULL;
    }
    if (shm_create(&guest->link_memory, SHM_CLIENT, link_bytes(ring_length), error) < 0) {
        free(guest);
        return NULL;
    }
    memcpy(client_of(guest)->identity.name, hello->name, NAME_BYTES);
    client_of(guest)->link = link_view(guest->link_memory.data, ring_length);
    guest->wired.socket = socket;
    guest->pidfd = (int)syscall(SYS_pidfd_open, peer->pid, 0);
    if (guest->pidfd >= 0) {
        uv_poll_init(&guests->daemon->loop, &guest->death, guest->pidfd);
        guest->death.data = guest;
        uv_poll_start(&guest->death, UV_READABLE, on_death);
    }
    return guest;
}

/* ---- Leases ---- */

/* Every producer has one, for its count of frames. Only one that is locked is waited for. */
void guest_lease(struct guest *guest, uint32_t token, bool returns)
{
    const struct client *client = client_of(guest);

    if (client->role == ROLE_PRODUCER || (client->role == ROLE_LOSSLESS && returns))
        guest->wired.lease =
            lease_grant(guest->guests->handover, client->identity.uid, token, returns);
}

/* A client that comes back has the lease of the guest that stood for it. */
static void end_lease(const struct guests *guests, uint32_t uid, uint32_t token)
{
    for (struct guest *other = guests->first; other; other = other->next)
        if (client_of(other)->identity.uid == uid && client_of(other)->token == token)
            return;
    lease_remove(guests->handover, uid, token);
}

static void enter(struct guest *guest)
{
    guest->next = guest->guests->first;
    guest->guests->first = guest;
}

void guest_keep(struct guest *guest, uint32_t leased_token, struct peer *peer)
{
    const struct client *client = client_of(guest);

    if (client->token != leased_token)
        lease_rename(guest->guests->handover, client->identity.uid, leased_token, client->token);
    close(guest->link_memory.fd); /* the mapping is all that is needed */
    guest->link_memory.fd = -1;
    guest->peer = *peer;
    peer->groups = NULL;
    enter(guest);
}

void guest_discard(struct guest *guest, uint32_t leased_token)
{
    end_lease(guest->guests, client_of(guest)->identity.uid, leased_token);
    free_guest(guest);
}

/* ---- Those that are expected back ---- */

/* A forked child may hold the lease of a process that has died. */
static bool will_come_back(const struct guest *guest, uint32_t token, struct lease *lease)
{
    const struct identity *identity = &guest->wired.client.identity;

    return lease_read(guest->guests->handover, identity->uid, token, lease) &&
           (identity->pid <= 0 || kill(identity->pid, 0) == 0 || errno != ESRCH);
}

static void on_review(uv_timer_t *timer)
{
    guests_review(timer->data);
}

struct client *guests_expect(struct guests *guests, uint32_t stream, enum wire_role role,
                             const struct client_entry *entry)
{
    struct guest *guest =
        allocate(guests, guests->daemon->live.config->streams[stream].name, role, &entry->identity);
    void *link = aligned_alloc(FALSE_SHARING_BYTES, link_bytes(0));
    struct lease lease;

    if (!guest || !link) {
        free(guest);
        free(link);
        return NULL;
    }
    struct client *client = client_of(guest);

    client->identity.name[NAME_BYTES - 1] = '\0';
    text_make_ascii(client->identity.name);
    client->link = link_view(memset(link, 0, link_bytes(0)), 0);
    lease_read(guests->handover, client->identity.uid, entry->token, &lease);
    client->reached = bookmark_get(&lease.reached);
    enter(guest);
    uv_timer_start(&guests->review, on_review, 0, REVIEW_MS);
    return client;
}

struct farewell {
    struct client *client;
    struct lease lease;
};

static void detach_expected(struct dispatch *dispatch, void *argument)
{
    struct farewell *farewell = argument;

    farewell->client->reached = bookmark_get(&farewell->lease.reached);
    farewell->client->leaving = farewell->lease.closed;
    dispatch_detach(dispatch, farewell->client, NULL);
}

void guests_review(struct guests *guests)
{
    bool any_expected = false;

    for (struct guest *guest = guests->first; guest; guest = guest->next) {
        struct farewell farewell = {.client = client_of(guest)};

        if (!farewell.client->expected)
            continue;
        any_expected = true;
        if (!will_come_back(guest, farewell.client->token, &farewell.lease))
            dispatcher_call(guests->daemon->dispatcher, detach_expected, &farewell);
    }
    if (!any_expected)
        uv_timer_stop(&guests->review);
}

/* ---- Leaving ---- */

static void mark_gone(struct dispatch *dispatch, void *argument)
{
    struct guests *guests = argument;

    (void)dispatch;
    for (struct guest *guest = guests->first; guest; guest = guest->next) {
        guest->collected = client_of(guest)->gone;
        if (guest->collected)
            dispatcher_forget(guests->daemon->dispatcher, guest->wired.socket);
    }
}

static void free_collected(struct guests *guests)
{
    for (struct guest **at = &guests->first; *at;) {
        struct guest *guest = *at;
        const struct client *client = client_of(guest);

        if (!guest->collected) {
            at = &guest->next;
            continue;
        }
        if (client->fault[0])
            log_client(client->identity.pid, guest->stream, "dropped %s (process %d) from %s: %s",
                       client->identity.name, client->identity.pid, guest->stream, client->fault);
        *at = guest->next;
        if (!guests->closed)
            end_lease(guests, client->identity.uid, client->token);
        if (guest->wired.socket >= 0) {
            /* An engine being started has a copy of the socket for a moment. */
            shutdown(guest->wired.socket, SHUT_RDWR);
            close(guest->wired.socket);
        }
        free_guest(guest);
    }
}

void guests_collect(struct guests *guests)
{
    dispatcher_call(guests->daemon->dispatcher, mark_gone, guests);
    free_collected(guests);
}

/* One that is expected is judged when it comes, since only then are its groups known. */
void guests_drop_unwelcome(const struct guests *guests, struct dispatch *dispatch,
                           const struct access *access)
{
    for (struct guest *guest = guests->first; guest; guest = guest->next) {
        struct client *client = client_of(guest);

        if (!client->gone && !client->expected &&
            !access_allows(access, &guest->peer, client->stream->index,
                           client->role == ROLE_PRODUCER ? RIGHT_PRODUCE : RIGHT_CONSUME))
            dispatch_detach(dispatch, client, "its user may no longer use this stream");
    }
}

static void close_links(struct dispatch *dispatch, void *guests)
{
    ((struct guests *)guests)->handover->successor_has_work = dispatch_leaves_work(dispatch);
    dispatch_close(dispatch);
}

void guests_close(struct guests *guests)
{
    if (!guests || guests->closed || !guests->daemon->dispatcher)
        return;
    guests->closed = true;
    uv_timer_stop(&guests->review);
    dispatcher_call(guests->daemon->dispatcher, close_links, guests);
    guests_collect(guests);
}

int guests_open(struct daemon *daemon, struct error *error)
{
    struct guests *guests = daemon->guests = calloc(1, sizeof *guests);

    if (!guests)
        return error_set(error, -ENOMEM, "out of memory");
    guests->daemon = daemon;
    guests->handover = &daemon->handover;
    uv_timer_init(&daemon->loop, &guests->review);
    guests->review.data = guests;
    return 0;
}

void guests_free(struct guests *guests)
{
    if (!guests)
        return;
    /* Any that are left were expected by a dispatcher that never started. */
    guests->closed = true;
    for (struct guest *guest = guests->first; guest; guest = guest->next)
        guest->collected = true;
    free_collected(guests);
    free(guests);
}
