/* frames.sock: greets clients, and hands them to the dispatcher. */
#include "daemon/clients/attach.h"

#include "common/base/locate.h"
#include "common/ipc/message.h"
#include "daemon/clients/connections.h"
#include "daemon/clients/fd_reserve.h"
#include "daemon/clients/handshake.h"
#include "daemon/clients/listener.h"
#include "daemon/log/log.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

struct attach {
    struct listener listener; /* its callers have not sent their hello yet */
    struct daemon *daemon;
};

/* A connection that has yet to say hello. */
struct stranger {
    struct caller caller;
    struct attach *attach;
    int socket;
    uv_poll_t poll;
};

struct admission {
    const struct daemon *daemon;
    struct guest *guest;
    uint32_t stream;
    struct arrival arrival;
    struct wire_welcome *welcome;
};

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

/* ---- Admission ---- */

static uint32_t new_token(void)
{
    uint32_t token = 0;

    while (!token)
        if (getrandom(&token, sizeof token, 0) < 0)
            token = (uint32_t)uv_hrtime();
    return token;
}

/* The welcome is sent from here, since the dispatcher's next pass may ring on the same socket. */
static void admit(struct dispatch *dispatch, void *argument)
{
    const struct admission *admission = argument;
    struct guest *guest = admission->guest;
    const struct daemon *daemon = admission->daemon;
    const struct stream_rings *rings = &daemon->live.rings.streams[admission->stream];
    struct wire_welcome *welcome = admission->welcome;
    struct client *client = &guest->wired.client;
    struct message_fds fds = {.count = welcome->fd_count = WELCOME_FDS - (guest->wired.lease < 0)};

    welcome->status = dispatcher_watch_client(daemon->dispatcher, &guest->wired);
    if (welcome->status < 0)
        error_format(&welcome->refusal, "the daemon cannot watch another socket");
    else
        welcome->status =
            dispatch_attach(dispatch, client, admission->stream, &admission->arrival, welcome);
    if (welcome->status < 0) {
        dispatcher_forget(daemon->dispatcher, guest->wired.socket);
        return;
    }
    fds.items[WELCOME_FD_LINK] = guest->link_memory.fd;
    fds.items[WELCOME_FD_SLOTS] =
        client->role == ROLE_PRODUCER ? rings->frames.shm.fd : rings->read_only_fd;
    fds.items[WELCOME_FD_LEASE] = guest->wired.lease;
    if (message_send(guest->wired.socket, welcome, sizeof *welcome, &fds) < 0)
        dispatch_detach(dispatch, client, NULL);
    if (client->role != ROLE_PRODUCER && guest->wired.lease >= 0) {
        close(guest->wired.lease);
        guest->wired.lease = -1;
    }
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

/* Leaves the outcome in `welcome->status`. On success the socket is the guest's. */
static void receive_guest(struct stranger *stranger, const struct wire_hello *hello,
                          uint32_t stream, struct wire_welcome *welcome)
{
    const struct daemon *daemon = stranger->attach->daemon;
    struct admission admission = {
        .daemon = daemon,
        .stream = stream,
        .arrival = {hello->token != 0, hello->token, new_token(), hello->position,
                    hello->unreleased, hello->unfinished},
        .welcome = welcome,
    };
    uint32_t token = hello->token ? hello->token : admission.arrival.fresh_token;

    if (!descriptors_are_left(hello->token ? RESERVE_AFTER_RETURN : RESERVE_AFTER_CLIENT)) {
        welcome->status = error_set(&welcome->refusal, -EBUSY, DESCRIPTORS_ADVICE);
        return;
    }
    describe_stream(welcome, &daemon->live.config->streams[stream].geometry,
                    &daemon->live.rings.streams[stream].frames.shape);
    welcome->instance = daemon_instance(daemon);
    admission.guest = guest_create(daemon->guests, hello, &stranger->caller.peer, stranger->socket,
                                   welcome->ring_length, &welcome->refusal);
    if (!admission.guest) {
        welcome->status = -ENOMEM;
        return;
    }
    guests_review(daemon->guests); /* it may want the place of one who has just gone */
    guest_lease(admission.guest, token, hello->returns);
    dispatcher_call(daemon->dispatcher, admit, &admission);
    if (welcome->status < 0) {
        guest_discard(admission.guest, token);
        return;
    }
    guest_keep(admission.guest, token, &stranger->caller.peer);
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

void attach_close(struct attach *attach)
{
    if (attach)
        listener_close(&attach->listener);
}
