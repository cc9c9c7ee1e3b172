/* One ZeroMQ socket: its address and options, and waiting on it while peers come and go. */
#include "client/tools/zmq/endpoint.h"

#include "client/cli/messages.h"
#include "client/tools/zmq/socket_file.h"
#include "common/base/clock.h"
#include "common/base/machine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TCP "tcp://"
#define IPC "ipc://"
#define QUEUE_BYTES (64 * MIB)
#define FEWEST_QUEUED 2
#define MOST_QUEUED 1000
#define WEIGH_NS (ENDPOINT_WEIGH_MS * NS_PER_MS)
#define SUBSCRIPTION_BYTES MIB
#define CURVE_OVERHEAD_BYTES 33
/*
 * TCP's. ZeroMQ's own heartbeats would take a peer that holds back for a dead one, and a sender
 * that closes with one unread resets the link, which loses its last frames.
 */
#define KEEPALIVE_S 2
#define KEEPALIVE_PROBES 3
#define SILENCE_S (KEEPALIVE_S * (1 + KEEPALIVE_PROBES))
#define HANDSHAKE_MS 10000
#define REDIAL_MS 100
#define NEVER_MS (1 << 29)
#define TEND_NS NS_PER_MS
#define STRAY_NS (10 * NS_PER_MS)

/* Names are not looked up: only what cannot lead off this machine counts. */
static bool is_local(const char *url)
{
    const char *host = url + strlen(TCP);
    char text[INET6_ADDRSTRLEN] = "";
    struct in_addr address;

    if (strncmp(url, TCP, strlen(TCP)) != 0)
        return true;
    if (!strchr(host, ':') || strchr(host, ';'))
        return false;
    snprintf(text, sizeof text, "%.*s", (int)(strrchr(host, ':') - host), host);
    return strcmp(text, "[::1]") == 0 || strcmp(text, "localhost") == 0 ||
           (inet_pton(AF_INET, text, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

int endpoint_check(struct endpoint *endpoint, const struct args *args, bool sends,
                   struct sigpipe_connection *connection, struct error *error)
{
    struct keys *keys = &endpoint->keys;
    struct gate *gate = &endpoint->gate;

    endpoint->url = endpoint->links.url = args->operands[1];
    endpoint->sends = sends;
    if (endpoint->bind && endpoint->connect)
        return error_set(error, -EINVAL, "give --bind or --connect, not both");
    endpoint->bind |= sends && !endpoint->connect;
    if (gate->most_peers > 1 && !endpoint->bind)
        return error_set(error, -EINVAL, "a caller has one peer; --peers goes with --bind");
    if (!keys->own_path != !keys->peers_path)
        return error_set(error, -EINVAL, "--key and --peer-key go together");
    if (!keys->own_path && !is_local(endpoint->url))
        return error_set(error, -EINVAL,
                         "%s is not a loopback address, so it takes --key and --peer-key; "
                         "`sigpiped-ctl keygen` makes them",
                         endpoint->url);
    if (endpoint->patience_s == 0 && !endpoint->follow)
        endpoint->patience_s = DEFAULT_RECONNECT_S;
    connection->runtime_dir = gate->runtime_dir = args->runtime_dir;
    if (endpoint->patience_s > 0)
        connection->reconnect_timeout_ms = reconnect_timeout_ms(endpoint->patience_s);
    endpoint->links.silence_ns = clock_seconds_to_ns(
        endpoint->patience_s > 0 && endpoint->patience_s < SILENCE_S ? endpoint->patience_s
                                                                     : SILENCE_S);
    /* A caller with keys asks nobody: only the listener that it names can answer it. */
    endpoint->links.first_stage = keys->own_path && !endpoint->bind ? LINK_ADMITTED : LINK_NEW;
    gate->stream = args->operands[0];
    gate->admits_producers = !sends;
    gate->keys = keys->own_path ? keys : NULL;
    if (!gate->most_peers)
        gate->most_peers = sends && endpoint->pubsub ? UINT64_MAX : 1;
    return keys->own_path ? keys_load(keys, endpoint->bind, error) : 0;
}

static bool set_number(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

/* Anyone who reaches a listener with keys can have that much stored, before being refused. */
static uint64_t longest_message(const struct endpoint *endpoint, uint64_t frame_bytes)
{
    if (endpoint->sends)
        return SUBSCRIPTION_BYTES;
    return endpoint->gate.keys && endpoint->bind ? max_u64(frame_bytes, QUEUE_BYTES)
                                                 : LIMIT_FRAME_BYTES;
}

static bool set_options(const struct endpoint *endpoint, int type, uint64_t frame_bytes)
{
    void *socket = endpoint->socket;
    int queued = (int)clamp_u64(QUEUE_BYTES / frame_bytes, FEWEST_QUEUED, MOST_QUEUED);
    int64_t longest =
        (int64_t)endpoint->longest_bytes + (endpoint->gate.keys ? CURVE_OVERHEAD_BYTES : 0);

    return set_number(socket, ZMQ_SNDHWM, queued) && set_number(socket, ZMQ_RCVHWM, queued) &&
           zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &longest, sizeof longest) == 0 &&
           set_number(socket, ZMQ_IPV6, strchr(endpoint->url, '[') != NULL) &&
           set_number(socket, ZMQ_LINGER, 0) &&
           set_number(socket, ZMQ_HANDSHAKE_IVL, HANDSHAKE_MS) &&
           set_number(socket, ZMQ_RECONNECT_IVL, NEVER_MS) && /* see redial() */
           /* A full queue is told, and not passed over, so that the frame can be counted. */
           (type != ZMQ_XPUB || set_number(socket, ZMQ_XPUB_NODROP, true)) &&
           (type != ZMQ_SUB || zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) == 0) &&
           set_number(socket, ZMQ_TCP_KEEPALIVE, true) &&
           set_number(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_S) &&
           set_number(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_S) &&
           set_number(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
}

/* NULL for any other address, and for *, at which ZeroMQ makes up a new path. */
static const char *ipc_path(const char *url)
{
    return strncmp(url, IPC, strlen(IPC)) == 0 && url[strlen(IPC)] != '*' ? url + strlen(IPC)
                                                                          : NULL;
}

static int attach(struct endpoint *endpoint, struct error *error)
{
    static const char localhost[] = TCP "localhost:";
    const char *url = endpoint->url;
    const char *path = ipc_path(url);
    char *address = endpoint->address;
    size_t length = sizeof endpoint->address;

    if (path && endpoint->bind) {
        int fd = socket_file_listen(path, error);

        if (fd < 0)
            return fd;
        endpoint->socket_path = path;
        set_number(endpoint->socket, ZMQ_USE_FD, fd);
    }
    /* ZeroMQ binds to no name, and this one must not depend on a resolver. */
    if (strncmp(url, localhost, strlen(localhost)) == 0)
        snprintf(address, length, TCP "127.0.0.1:%s", url + strlen(localhost));
    else
        snprintf(address, length, "%s", url);
    if ((endpoint->bind ? zmq_bind : zmq_connect)(endpoint->socket, address) < 0)
        return error_set(error, errno == EINVAL ? -EINVAL : -EIO, "cannot %s %s: %s",
                         endpoint->bind ? "listen at" : "connect to", url, zmq_strerror(errno));
    if (endpoint->bind &&
        zmq_getsockopt(endpoint->socket, ZMQ_LAST_ENDPOINT, address, &length) == 0)
        print_message("listening at %s", address);
    return 0;
}

int endpoint_open(struct endpoint *endpoint, uint64_t frame_bytes, struct error *error)
{
    static const int types[2][2] = {{ZMQ_PULL, ZMQ_SUB}, {ZMQ_PUSH, ZMQ_XPUB}};
    int type = types[endpoint->sends][endpoint->pubsub];

    /* Or each frame's memory goes back to the kernel, and is faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, QUEUE_BYTES / 2);
    mallopt(M_TRIM_THRESHOLD, 2 * QUEUE_BYTES);
    endpoint->context = zmq_ctx_new();
    endpoint->socket = zmq_socket(endpoint->context, type);
    endpoint->longest_bytes = longest_message(endpoint, frame_bytes);
    if (!endpoint->socket || !set_options(endpoint, type, frame_bytes) ||
        !links_watch(&endpoint->links, endpoint->context, endpoint->socket) ||
        !gate_open(&endpoint->gate, endpoint->context, endpoint->socket))
        return error_set(error, -EIO, "cannot make a socket: %s", zmq_strerror(errno));
    if (endpoint->gate.keys &&
        keys_apply(&endpoint->keys, endpoint->socket, endpoint->bind, error) < 0)
        return -EIO;
    return attach(endpoint, error);
}

/*
 * ZeroMQ's own reconnecting gives up for good after a failed handshake, and would let a new link in
 * on the gate's answer to the one before.
 */
static int redial(struct endpoint *endpoint, struct error *error)
{
    struct links *links = &endpoint->links;

    if (endpoint->bind || endpoint->gate.is_shut || links->first || !links->ended_ns ||
        clock_now_ns() - links->ended_ns < REDIAL_MS * NS_PER_MS)
        return 0;
    links->ended_ns = 0;
    zmq_disconnect(endpoint->socket, endpoint->address);
    return attach(endpoint, error);
}

/* Before 4.3.3, a listener's link has a queue from the moment that it is accepted. */
static bool queues_for_strangers(void)
{
    int major, minor, patch;

    zmq_version(&major, &minor, &patch);
    return ZMQ_MAKE_VERSION(major, minor, patch) < ZMQ_MAKE_VERSION(4, 3, 3);
}

static bool is_ready(void *socket, int wanted)
{
    int events = 0;

    zmq_getsockopt(socket, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    return events & wanted;
}

/* Attending to the peers takes several system calls, which small frames would feel. */
static bool can_skip_tending(const struct endpoint *endpoint, const zmq_pollitem_t *item,
                             int timeout_ms)
{
    if (clock_now_ns() - endpoint->tended_ns > TEND_NS ||
        (endpoint->sends && queues_for_strangers()))
        return false;
    return (item ? item->socket && is_ready(item->socket, item->events) : timeout_ms == 0) &&
           !gate_has_new_rights(&endpoint->gate);
}

int endpoint_wait(struct endpoint *endpoint, const zmq_pollitem_t *item, int timeout_ms,
                  struct error *error)
{
    zmq_pollitem_t items[] = {{endpoint->links.monitor, .events = ZMQ_POLLIN},
                              {endpoint->gate.socket, .events = ZMQ_POLLIN},
                              item ? *item : (zmq_pollitem_t){0}};

    if (can_skip_tending(endpoint, item, timeout_ms))
        return item != NULL;
    /* After a signal too, 0 must mean that `item` is not ready. */
    while (zmq_poll(items, item ? 3 : 2, timeout_ms) < 0 && errno == EINTR)
        timeout_ms = 0;
    int result =
        gate_tend(&endpoint->gate, &endpoint->links, items[0].revents || items[1].revents, error);

    if (result < 0 || (result = redial(endpoint, error)) < 0)
        return result;
    if (endpoint->sends)
        links_look(&endpoint->links);
    endpoint->tended_ns = clock_now_ns();
    return items[2].revents != 0;
}

static uint64_t private_bytes(void)
{
    char line[MACHINE_LINE_BYTES];
    const char *kib = machine_find_line("/proc/self", "status", "RssAnon:", line);

    return kib ? strtoull(kib, NULL, 10) * KIB : 0;
}

/*
 * A queue that is shortened while it is empty stops for good, since only a read wakes its writer.
 * Whether it is empty can be told only of a lone PULL's: SUB reads ahead to answer that.
 */
int endpoint_limit_queue(struct endpoint *endpoint, struct error *error)
{
    if (clock_now_ns() - endpoint->weighed_ns < WEIGH_NS)
        return 0;
    endpoint->weighed_ns = clock_now_ns();
    uint64_t bytes = private_bytes();

    if (bytes <= 2 * QUEUE_BYTES || !is_ready(endpoint->socket, ZMQ_POLLIN))
        return 0;
    if (!endpoint->pubsub && endpoint->gate.most_peers == 1)
        set_number(endpoint->socket, ZMQ_RCVHWM, FEWEST_QUEUED);
    else if (bytes > machine_memory() / 2)
        return error_set(error, -ENOMEM,
                         "messages that wait for slots have filled half the memory; send shorter "
                         "ones, or send by PUSH from one peer, which is held back");
    return 0;
}

int endpoint_check_patience(const struct endpoint *endpoint, struct error *error)
{
    const struct links *links = &endpoint->links;
    uint64_t since_ns = endpoint_is_sure(endpoint) && !links->peers
                            ? links->closed_ns
                            : endpoint->gate.unsure_since_ns;

    if (!since_ns || endpoint->patience_s == 0 ||
        (double)(clock_now_ns() - since_ns) < endpoint->patience_s * NS_PER_S)
        return 0;
    if (!endpoint_is_sure(endpoint))
        return error_set(error, -EIO, "%s: cannot check the peer's rights: %s", endpoint->url,
                         endpoint->gate.why_unsure.text);
    const char *path = ipc_path(endpoint->url);

    if (path && *path != '@' && !endpoint->bind && !links->arrivals && access(path, W_OK) < 0)
        return error_set(error, -EIO, "%s: no peer came in %g s: %s", endpoint->url,
                         endpoint->patience_s, strerror(errno));
    return error_set(error, -EIO, "%s: no peer %s in %g s%s", endpoint->url,
                     links->arrivals ? "came back" : "came", endpoint->patience_s,
                     links->arrivals ? ""
                                     : "; check the address, and that one side binds and both have "
                                       "the same pattern and keys");
}

/* ZMQ_IMMEDIATE does part of this, but with a gate it crashes 4.3.2. */
bool endpoint_can_push(const struct endpoint *endpoint)
{
    const struct links *links = &endpoint->links;
    uint64_t open = 0;

    for (const struct link *link = links->first; link; link = link->next, open++)
        if (link->stage == LINK_ADMITTED && (link->is_cut || link->is_closed))
            return false;
    return links->peers && (!queues_for_strangers() ||
                            (open == links->peers && clock_now_ns() - links->stray_ns > STRAY_NS));
}

/* No newcomer is let in while a closed link is kept, so its descriptor still tells it apart. */
bool endpoint_is_revoked(const struct endpoint *endpoint, const zmq_msg_t *message)
{
    for (const struct link *link = endpoint->links.first; link; link = link->next) {
        int fd = link->is_revoked ? zmq_msg_get(message, ZMQ_SRCFD) : 0;

        if (link->is_revoked && (fd < 0 || fd == link->fd))
            return true;
    }
    return false;
}

void endpoint_close(struct endpoint *endpoint)
{
    void *sockets[] = {endpoint->socket, endpoint->gate.socket, endpoint->links.monitor};

    if (endpoint->socket)
        zmq_socket_monitor(endpoint->socket, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i] && set_number(sockets[i], ZMQ_LINGER, 0))
            zmq_close(sockets[i]);
    if (endpoint->context)
        zmq_ctx_term(endpoint->context);
    links_free(&endpoint->links);
    gate_free(&endpoint->gate);
    if (endpoint->socket_path)
        socket_file_remove(endpoint->socket_path);
}
