/* frames.sock: greets clients, hands them to the dispatcher, and frees what they leave. */
#include "daemon/attach.h"

#include "common/base/locate.h"
#include "common/ipc/message.h"
#include "daemon/hello.h"
#include "daemon/listener.h"
#include "daemon/log.h"

#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434 /* on every architecture; Ubuntu 20.04's headers may lack the name */
#endif

struct attach {
    struct listener listener; /* its callers have not sent their hello yet */
    struct daemon *daemon;
    struct guest *guests;
};

/* A connection that has yet to say hello. */
struct stranger {
    struct caller caller;
    struct attach *attach;
    int socket;
    uv_poll_t poll;
};

/* An attached client. */
struct guest {
    struct wired_client wired;
    struct guest *next;
    struct attach *attach;
    struct shm link_memory;
    struct peer peer;
    char stream[NAME_BYTES];
    bool collected;
    /* A forked child keeps the socket open, so the process is watched too; -1 if it cannot be. */
    int pidfd;
    uv_poll_t death;
};

struct admission {
    struct guest *guest;
    uint32_t stream;
    const struct wire_hello *hello;
    struct wire_welcome *welcome;
};

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

/* ---- Guests ---- */

static void free_guest(struct guest *guest)
{
    shm_release(&guest->link_memory);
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
    dispatch_detach(dispatch, &((struct guest *)guest)->wired.client, NULL);
}

static void on_death(uv_poll_t *poll, int status, int events)
{
    struct guest *guest = poll->data;

    (void)status, (void)events;
    uv_poll_stop(poll);
    dispatcher_call(guest->attach->daemon->dispatcher, detach_guest, guest);
}

static void mark_gone(struct dispatch *dispatch, void *argument)
{
    struct attach *attach = argument;

    (void)dispatch;
    for (struct guest *guest = attach->guests; guest; guest = guest->next) {
        guest->collected = guest->wired.client.gone;
        if (guest->collected)
            dispatcher_forget(attach->daemon->dispatcher, guest->wired.socket);
    }
}

void attach_collect(struct attach *attach)
{
    dispatcher_call(attach->daemon->dispatcher, mark_gone, attach);
    for (struct guest **at = &attach->guests; *at;) {
        struct guest *guest = *at;
        const struct client *client = &guest->wired.client;

        if (!guest->collected) {
            at = &guest->next;
            continue;
        }
        if (client->fault[0])
            log_client(client->identity.pid, guest->stream, "dropped %s (process %d) from %s: %s",
                       client->identity.name, client->identity.pid, guest->stream, client->fault);
        *at = guest->next;
        /* An engine being started has a copy of the socket for a moment. */
        shutdown(guest->wired.socket, SHUT_RDWR);
        close(guest->wired.socket);
        free_guest(guest);
    }
}

static void drop_unwelcome(struct dispatch *dispatch, void *argument)
{
    const struct attach *attach = argument;

    for (struct guest *guest = attach->guests; guest; guest = guest->next) {
        struct client *client = &guest->wired.client;

        if (!client->gone &&
            !access_allows(attach->daemon->live.access, &guest->peer, client->stream->index,
                           client->role == ROLE_PRODUCER ? RIGHT_PRODUCE : RIGHT_CONSUME))
            dispatch_detach(dispatch, client, "its user may no longer use this stream");
    }
}

void attach_check_rights(struct attach *attach)
{
    dispatcher_call(attach->daemon->dispatcher, drop_unwelcome, attach);
}

/* ---- Admission ---- */

static uint32_t new_session(void)
{
    uint32_t session = 0;

    while (!session)
        if (getrandom(&session, sizeof session, 0) < 0)
            session = (uint32_t)uv_hrtime();
    return session;
}

/* The welcome is sent from here, since the dispatcher's next pass may ring on the same socket. */
static void admit(struct dispatch *dispatch, void *argument)
{
    const struct admission *admission = argument;
    struct guest *guest = admission->guest;
    const struct daemon *daemon = guest->attach->daemon;
    const struct stream_rings *rings = &daemon->live.rings.streams[admission->stream];
    struct wire_welcome *welcome = admission->welcome;
    struct client *client = &guest->wired.client;
    struct message_fds fds = {.count = WELCOME_FDS};

    welcome->status = dispatcher_watch_client(daemon->dispatcher, &guest->wired);
    if (welcome->status < 0)
        error_format(&welcome->refusal, "the daemon cannot watch another socket");
    else
        welcome->status =
            dispatch_attach(dispatch, client, admission->stream, admission->hello->session,
                            admission->hello->sequence, welcome);
    if (welcome->status < 0) {
        dispatcher_forget(daemon->dispatcher, guest->wired.socket);
        return;
    }
    fds.items[WELCOME_FD_LINK] = guest->link_memory.fd;
    fds.items[WELCOME_FD_SLOTS] =
        client->role == ROLE_PRODUCER ? rings->frames.shm.fd : rings->read_only_fd;
    if (message_send(guest->wired.socket, welcome, sizeof *welcome, &fds) < 0)
        dispatch_detach(dispatch, client, NULL);
}

static void describe_stream(struct wire_welcome *welcome, const struct geometry *geometry,
                            const struct pool_shape *shape)
{
    snprintf(welcome->format, sizeof welcome->format, "%s", format_name(geometry->format));
    welcome->samples = geometry->samples;
    welcome->lines = geometry->lines;
    welcome->channels = geometry->channels;
    welcome->planar = geometry->planar;
    welcome->line_bits = geometry->line_bits;
    welcome->slots = shape->limit;
    welcome->slot_bytes = shape->slot_bytes;
    welcome->slot_count = shape->count;
    welcome->ring_length = stream_ring_length(shape->count);
}

static struct guest *create_guest(const struct stranger *stranger, const struct wire_hello *hello,
                                  struct wire_welcome *welcome)
{
    const struct peer *peer = &stranger->caller.peer;
    struct guest *guest = calloc(1, sizeof *guest);

    if (!guest) {
        welcome->status = error_set(&welcome->refusal, -ENOMEM, "the daemon is out of memory");
        return NULL;
    }
    welcome->status = shm_create(&guest->link_memory, SHM_CLIENT, link_bytes(welcome->ring_length),
                                 &welcome->refusal);
    if (welcome->status < 0) {
        free(guest);
        return NULL;
    }
    guest->attach = stranger->attach;
    memcpy(guest->stream, hello->stream, NAME_BYTES);
    guest->wired.socket = stranger->socket;
    guest->wired.client = (struct client){
        .identity = {.pid = peer->pid, .uid = peer->uid},
        .role = hello->role,
        .link = link_view(guest->link_memory.data, welcome->ring_length),
    };
    memcpy(guest->wired.client.identity.name, hello->name, NAME_BYTES);
    guest->pidfd = (int)syscall(SYS_pidfd_open, peer->pid, 0);
    if (guest->pidfd >= 0) {
        uv_poll_init(&guest->attach->daemon->loop, &guest->death, guest->pidfd);
        guest->death.data = guest;
        uv_poll_start(&guest->death, UV_READABLE, on_death);
    }
    return guest;
}

/* Leaves the outcome in `welcome->status`. On success the socket is the guest's. */
static void receive_guest(struct stranger *stranger, struct wire_hello *hello, uint32_t stream,
                          struct wire_welcome *welcome)
{
    struct attach *attach = stranger->attach;
    const struct daemon *daemon = attach->daemon;

    describe_stream(welcome, &daemon->live.config->streams[stream].geometry,
                    &daemon->live.rings.streams[stream].frames.shape);
    welcome->instance = daemon_instance(daemon);
    struct admission admission = {create_guest(stranger, hello, welcome), stream, hello, welcome};

    if (!admission.guest)
        return;
    if (!hello->session)
        hello->session = new_session();
    dispatcher_call(daemon->dispatcher, admit, &admission);
    if (welcome->status < 0) {
        free_guest(admission.guest);
        return;
    }
    admission.guest->next = attach->guests;
    attach->guests = admission.guest;
    admission.guest->peer = stranger->caller.peer;
    stranger->caller.peer.groups = NULL;
    stranger->socket = -1;
}

/* ---- Strangers ---- */

static void dismiss(struct caller *caller)
{
    struct stranger *stranger = (struct stranger *)caller;

    listener_leave(&stranger->attach->listener, caller);
    peer_forget(&caller->peer);
    uv_close((uv_handle_t *)&stranger->poll, free_data);
    if (stranger->socket >= 0)
        close(stranger->socket);
}

static void refuse(int socket, const struct peer *peer, const struct wire_welcome *welcome)
{
    message_send(socket, welcome, sizeof *welcome, NULL);
    if (welcome->status != -ESHUTDOWN)
        log_client(peer->pid, NULL, "refused process %d: %s", peer->pid, welcome->refusal.text);
}

static void on_hello(uv_poll_t *poll, int status, int events)
{
    struct stranger *stranger = poll->data;
    const struct daemon *daemon = stranger->attach->daemon;
    const struct peer *peer = &stranger->caller.peer;
    struct wire_welcome welcome = {.magic = WIRE_MAGIC, .version = WIRE_VERSION};
    struct wire_hello hello = {0};
    ssize_t length = message_receive(stranger->socket, &hello, sizeof hello, NULL);

    (void)events;
    if (length == -EAGAIN && status == 0)
        return;
    if (length > 0) {
        int stream = hello_check(&hello, (size_t)length, daemon->live.config, daemon->live.access,
                                 peer, &welcome.refusal);

        if (stream < 0)
            welcome.status = stream;
        else
            receive_guest(stranger, &hello, (uint32_t)stream, &welcome);
        if (welcome.status < 0)
            refuse(stranger->socket, peer, &welcome);
    }
    dismiss(&stranger->caller);
}

static void arrive(struct listener *listener, int socket, struct peer *peer)
{
    struct attach *attach = (struct attach *)listener;
    struct wire_welcome denial = {.magic = WIRE_MAGIC, .version = WIRE_VERSION, .status = -EACCES};
    struct stranger *stranger = NULL;

    if (access_may_connect(attach->daemon->live.access, peer)) {
        stranger = calloc(1, sizeof *stranger);
    } else {
        error_format(&denial.refusal, ACCESS_DENIED, peer->uid);
        refuse(socket, peer, &denial);
    }
    if (!stranger) {
        peer_forget(peer);
        close(socket);
        return;
    }
    *stranger = (struct stranger){.caller.peer = *peer, .attach = attach, .socket = socket};
    listener_enter(listener, &stranger->caller);
    uv_poll_init(&attach->daemon->loop, &stranger->poll, socket);
    stranger->poll.data = stranger;
    uv_poll_start(&stranger->poll, UV_READABLE, on_hello);
}

int attach_open(struct daemon *daemon, struct error *error)
{
    struct attach *attach = daemon->attach = calloc(1, sizeof *attach);

    if (!attach)
        return error_set(error, -ENOMEM, "out of memory");
    attach->daemon = daemon;
    attach->listener.arrive = arrive;
    attach->listener.evict = dismiss;
    return listener_open(&attach->listener, &daemon->loop, daemon->runtime_dir, FRAMES_SOCKET,
                         SOCK_SEQPACKET, error);
}

void attach_start(struct attach *attach)
{
    listener_start(&attach->listener);
}

static void close_links(struct dispatch *dispatch, void *unused)
{
    (void)unused;
    dispatch_close(dispatch);
}

void attach_close(struct attach *attach)
{
    if (!attach)
        return;
    listener_close(&attach->listener);
    if (!attach->guests)
        return;
    dispatcher_call(attach->daemon->dispatcher, close_links, NULL);
    attach_collect(attach);
}
