/* One ZeroMQ socket: its address, its keys, and whether anyone is at its other end. */
#include "client/tools/zmq/peer.h"

#include "client/cli/messages.h"
#include "common/base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#define TCP "tcp://"
#define IPC "ipc://"
#define MONITOR_ADDRESS "inproc://monitor"
#define GATEKEEPER_ADDRESS "inproc://zeromq.zap.01"
#define QUEUE_BYTES (64 * MIB)
#define MOST_QUEUED 1000
/* TCP's: ZeroMQ's own heartbeats would take a peer that holds back for a dead one. */
#define KEEPALIVE_S 2
#define KEEPALIVE_PROBES 3
#define KEY_BYTES 32
#define ZAP_PARTS 7
#define SETTLE_NS (100 * NS_PER_MS)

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

/* Reads up to `most` keys, and gives their count. Blank lines and those after a # are left out. */
static int load_keys(const char *path, char (*keys)[KEY_TEXT_BYTES], size_t most,
                     struct error *error)
{
    FILE *file = fopen(path, "re");
    char line[256];
    int count = 0;

    if (!file)
        return error_from_errno(error, "%s: cannot read the key", path);
    for (unsigned number = 1; count >= 0 && fgets(line, sizeof line, file); number++) {
        char *word = line + strspn(line, " \t" BYTE_ORDER_MARK);
        size_t length = strcspn(word, " \t\r\n");
        uint8_t key[KEY_BYTES];

        /* Z85 has a # too, so only a word that is no key can begin a comment. */
        if (!length || (*word == '#' && length != KEY_TEXT_BYTES - 1))
            continue;
        word[length] = '\0';
        if (length != KEY_TEXT_BYTES - 1 || !zmq_z85_decode(key, word))
            count = error_set(error, -EINVAL, "%s:%u: this is not a key from keygen", path, number);
        else if ((size_t)count == most)
            count =
                error_set(error, -EINVAL, "%s: it may hold %zu key%s", path, most, plural(most));
        else
            memcpy(keys[count++], word, KEY_TEXT_BYTES);
    }
    fclose(file);
    return count ? count : error_set(error, -EINVAL, "%s holds no key", path);
}

int peer_check(struct peer *peer, const struct args *args, bool binds_by_default,
               struct sigpipe_connection *connection, struct error *error)
{
    peer->url = args->operands[1];
    if (peer->bind && peer->connect)
        return error_set(error, -EINVAL, "give --bind or --connect, not both");
    peer->bind |= binds_by_default && !peer->connect;
    if (!peer->key_path != !peer->peer_keys_path)
        return error_set(error, -EINVAL, "--key and --peer-key go together");
    if (peer->patience_s == 0 && !peer->follow)
        peer->patience_s = DEFAULT_RECONNECT_S;
    connection->runtime_dir = args->runtime_dir;
    if (peer->patience_s > 0)
        connection->reconnect_timeout_ms = reconnect_timeout_ms(peer->patience_s);
    if (!peer->key_path && !is_local(peer->url))
        return error_set(error, -EINVAL,
                         "%s is not a loopback address, so it takes --key and --peer-key; "
                         "`sigpiped-ctl keygen` makes them",
                         peer->url);
    if (!peer->key_path)
        return 0;
    int count = load_keys(peer->peer_keys_path, peer->keys, peer->bind ? MAX_PEER_KEYS : 1, error);

    peer->key_count = count < 0 ? 0 : (size_t)count;
    return count < 0 ? -EINVAL : 0;
}

static int set_number(const struct peer *peer, int option, int value)
{
    return zmq_setsockopt(peer->socket, option, &value, sizeof value);
}

/* Without a gatekeeper, a listener would let in anyone who knows its public key. */
static int use_keys(struct peer *peer, struct error *error)
{
    char secret[1][KEY_TEXT_BYTES];
    char public[KEY_TEXT_BYTES];

    if (load_keys(peer->key_path, secret, 1, error) < 0)
        return -EINVAL;
    bool failed = zmq_setsockopt(peer->socket, ZMQ_CURVE_SECRETKEY, secret, KEY_TEXT_BYTES) < 0;

    if (peer->bind) {
        peer->gatekeeper = zmq_socket(peer->context, ZMQ_REP);
        failed |= zmq_bind(peer->gatekeeper, GATEKEEPER_ADDRESS) < 0 ||
                  set_number(peer, ZMQ_CURVE_SERVER, true) < 0;
    } else {
        failed |= zmq_curve_public(public, secret[0]) < 0 ||
                  zmq_setsockopt(peer->socket, ZMQ_CURVE_PUBLICKEY, public, KEY_TEXT_BYTES) < 0 ||
                  zmq_setsockopt(peer->socket, ZMQ_CURVE_SERVERKEY, peer->keys, KEY_TEXT_BYTES) < 0;
    }
    return failed ? error_set(error, -EIO, "cannot use CURVE: %s", zmq_strerror(errno)) : 0;
}

static bool set_options(const struct peer *peer, int type, uint64_t frame_bytes)
{
    int queued = (int)clamp_u64(QUEUE_BYTES / frame_bytes, 2, MOST_QUEUED);
    int64_t longest = (int64_t)max_u64(frame_bytes, QUEUE_BYTES);

    return set_number(peer, ZMQ_SNDHWM, queued) == 0 && set_number(peer, ZMQ_RCVHWM, queued) == 0 &&
           zmq_setsockopt(peer->socket, ZMQ_MAXMSGSIZE, &longest, sizeof longest) == 0 &&
           set_number(peer, ZMQ_IPV6, strchr(peer->url, '[') != NULL) == 0 &&
           /* Nothing is queued for a peer that is not there. */
           (type != ZMQ_PUSH || set_number(peer, ZMQ_IMMEDIATE, true) == 0) &&
           /* A full queue is told, and not passed over, so that the frame can be counted. */
           (type != ZMQ_XPUB || set_number(peer, ZMQ_XPUB_NODROP, true) == 0) &&
           (type != ZMQ_SUB || zmq_setsockopt(peer->socket, ZMQ_SUBSCRIBE, "", 0) == 0) &&
           set_number(peer, ZMQ_TCP_KEEPALIVE, true) == 0 &&
           set_number(peer, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_S) == 0 &&
           set_number(peer, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_S) == 0 &&
           set_number(peer, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES) == 0;
}

static int attach(struct peer *peer, struct error *error)
{
    static const char localhost[] = TCP "localhost:";
    char address[PATH_MAX];
    size_t length = sizeof address;
    const char *file =
        peer->bind && strncmp(peer->url, IPC, strlen(IPC)) == 0 ? peer->url + strlen(IPC) : NULL;
    struct stat status;

    /* ZeroMQ would delete it. */
    if (file && lstat(file, &status) == 0 && !S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket; choose another path",
                         file);
    /* ZeroMQ binds to no name, and this one must not depend on a resolver. */
    if (strncmp(peer->url, localhost, strlen(localhost)) == 0)
        snprintf(address, sizeof address, TCP "127.0.0.1:%s", peer->url + strlen(localhost));
    else
        snprintf(address, sizeof address, "%s", peer->url);
    if ((peer->bind ? zmq_bind : zmq_connect)(peer->socket, address) < 0)
        return error_set(error, errno == EINVAL ? -EINVAL : -EIO, "cannot %s %s: %s",
                         peer->bind ? "listen at" : "connect to", peer->url, zmq_strerror(errno));
    peer->socket_file = file;
    if (peer->bind && zmq_getsockopt(peer->socket, ZMQ_LAST_ENDPOINT, address, &length) == 0)
        print_message("listening at %s", address);
    return 0;
}

int peer_open(struct peer *peer, int type, uint64_t frame_bytes, struct error *error)
{
    const int events = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                       ZMQ_EVENT_DISCONNECTED;

    peer->context = zmq_ctx_new();
    peer->socket = zmq_socket(peer->context, type);
    peer->monitor = zmq_socket(peer->context, ZMQ_PAIR);
    peer->alone_since_ns = clock_now_ns();
    if (!peer->socket || !set_options(peer, type, frame_bytes) ||
        zmq_socket_monitor(peer->socket, MONITOR_ADDRESS, events) < 0 ||
        zmq_connect(peer->monitor, MONITOR_ADDRESS) < 0)
        return error_set(error, -EIO, "cannot make a socket: %s", zmq_strerror(errno));
    int result = peer->key_path ? use_keys(peer, error) : 0;

    return result < 0 ? result : attach(peer, error);
}

static bool is_welcome(const struct peer *peer, const uint8_t key[KEY_BYTES])
{
    char text[KEY_TEXT_BYTES];

    zmq_z85_encode(text, key, KEY_BYTES);
    for (size_t i = 0; i < peer->key_count; i++)
        if (strcmp(text, peer->keys[i]) == 0)
            return true;
    return false;
}

/* The request is version, id, domain, address, routing id, mechanism and key. */
static void answer_gate(const struct peer *peer)
{
    uint8_t parts[ZAP_PARTS][KEY_BYTES];
    int lengths[ZAP_PARTS];

    for (size_t i = 0; i < ZAP_PARTS; i++)
        lengths[i] = zmq_recv(peer->gatekeeper, parts[i], KEY_BYTES, ZMQ_DONTWAIT);
    bool allowed = lengths[ZAP_PARTS - 1] == KEY_BYTES && is_welcome(peer, parts[ZAP_PARTS - 1]);

    zmq_send(peer->gatekeeper, "1.0", strlen("1.0"), ZMQ_SNDMORE);
    zmq_send(peer->gatekeeper, parts[1], clamp_u64(lengths[1], 0, KEY_BYTES), ZMQ_SNDMORE);
    zmq_send(peer->gatekeeper, allowed ? "200" : "400", strlen("200"), ZMQ_SNDMORE);
    zmq_send(peer->gatekeeper, "", 0, ZMQ_SNDMORE); /* status text, user id, metadata */
    zmq_send(peer->gatekeeper, "", 0, ZMQ_SNDMORE);
    zmq_send(peer->gatekeeper, "", 0, 0);
}

/*
 * No event says whose handshake succeeded, and not every failure has one. So a peer has gone only
 * when fewer links are left than there were peers, and a stranger's going is never taken for that.
 */
static void lose_link(struct peer *peer, int fd)
{
    int unread = 0;

    for (struct link *link = peer->fds; link < peer->fds + peer->fd_count; link++)
        if (link->fd == fd) {
            ioctl(link->copy, SIOCINQ, &unread);
            close(link->copy);
            *link = peer->fds[--peer->fd_count];
        }
    if (--peer->links < peer->connections) {
        peer->unread_bytes += (uint64_t)unread;
        peer->departures++;
        peer->connections--;
        peer->alone_since_ns = clock_now_ns();
    } else if (!peer->told_of_refusal) {
        print_message(
            "%s: a handshake failed; check both sides' keys, and that both or neither have "
            "--pubsub",
            peer->url);
        peer->told_of_refusal = true;
    }
}

static bool hear_monitor(struct peer *peer)
{
    struct {
        uint16_t kind;
        int32_t fd;
    } __attribute__((packed)) event = {0};
    char address[1];

    if (zmq_recv(peer->monitor, &event, sizeof event, ZMQ_DONTWAIT) < 0)
        return false;
    zmq_recv(peer->monitor, address, sizeof address, 0);
    if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        peer->connections++;
    } else if (event.kind == ZMQ_EVENT_DISCONNECTED) {
        lose_link(peer, event.fd);
    } else {
        peer->links++;
        if (peer->fd_count < MAX_LINKS)
            peer->fds[peer->fd_count++] =
                (struct link){event.fd, fcntl(event.fd, F_DUPFD_CLOEXEC, 0)};
    }
    return true;
}

void peer_listen(struct peer *peer, int timeout_ms)
{
    zmq_poll(&(zmq_pollitem_t){peer->monitor, .events = ZMQ_POLLIN}, 1, timeout_ms);
    while (hear_monitor(peer))
        continue;
}

bool peer_has_settled(const struct peer *peer)
{
    return clock_now_ns() - peer->alone_since_ns >= SETTLE_NS;
}

bool peer_has_backlog(const struct peer *peer)
{
    for (size_t i = 0; i < peer->fd_count; i++) {
        int bytes = 0;

        if (ioctl(peer->fds[i].copy, SIOCOUTQ, &bytes) == 0 && bytes > 0)
            return true;
    }
    return false;
}

int peer_wait(struct peer *peer, short events, int timeout_ms, struct error *error)
{
    zmq_pollitem_t items[] = {{peer->socket, .events = events},
                              {peer->monitor, .events = ZMQ_POLLIN},
                              {peer->gatekeeper, .events = ZMQ_POLLIN}};

    if (zmq_poll(items, peer->gatekeeper ? 3 : 2, timeout_ms) < 0)
        return 0;
    while (items[1].revents && hear_monitor(peer))
        continue;
    if (items[2].revents)
        answer_gate(peer);
    if (items[0].revents)
        return 1;
    if (peer->connections || peer->patience_s == 0 ||
        (double)(clock_now_ns() - peer->alone_since_ns) < peer->patience_s * NS_PER_S)
        return 0;
    return error_set(error, -EIO, "%s: no peer %s in %g s%s", peer->url,
                     peer->departures ? "came back" : "came", peer->patience_s,
                     peer->departures
                         ? ""
                         : "; check the address, and that one side binds and both have "
                           "the same pattern and keys");
}

void peer_close(struct peer *peer)
{
    void *sockets[] = {peer->gatekeeper, peer->monitor, peer->socket};
    const int no_linger = 0;

    if (peer->socket)
        zmq_socket_monitor(peer->socket, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        if (!sockets[i])
            continue;
        zmq_setsockopt(sockets[i], ZMQ_LINGER, &no_linger, sizeof no_linger);
        zmq_close(sockets[i]);
    }
    if (peer->context)
        zmq_ctx_term(peer->context);
    for (size_t i = 0; i < peer->fd_count; i++)
        close(peer->fds[i].copy);
    if (peer->socket_file)
        unlink(peer->socket_file);
}
