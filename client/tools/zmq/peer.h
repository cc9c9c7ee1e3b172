/* One ZeroMQ socket: its address, its keys, and whether anyone is at its other end. */
#pragma once

#include "client/cli/args.h"

#include <sigpipe.h>

#define KEY_TEXT_BYTES 41 /* Z85, with its NUL */
#define MAX_PEER_KEYS 64
#define MAX_LINKS 256 /* whose descriptors are remembered */

/* Fill in the first group, and zero the rest. */
struct peer {
    const char *url;
    bool pubsub;
    bool bind;
    bool connect;
    bool follow;
    const char *key_path;
    const char *peer_keys_path;
    double patience_s;

    void *context;
    void *socket;
    void *monitor;
    void *gatekeeper; /* answers ZeroMQ's question whether a key may come in */
    char keys[MAX_PEER_KEYS][KEY_TEXT_BYTES];
    size_t key_count;
    int links;       /* open connections, strangers' too */
    int connections; /* of those, the ones whose handshake succeeded */
    struct link {
        int fd;   /* ZeroMQ's */
        int copy; /* which still shows the kernel's queues once that is closed */
    } fds[MAX_LINKS];
    size_t fd_count;
    const char *socket_file; /* to remove at the end */
    uint64_t departures;
    uint64_t unread_bytes; /* that departed peers had sent, and ZeroMQ never took */
    uint64_t alone_since_ns;
    bool told_of_refusal;
};

/* The flags that both directions have. */
#define PEER_FLAGS(peer)                                                                           \
    {"pubsub", NULL, "PUB and SUB, in place of PUSH and PULL", .on = &(peer).pubsub},              \
        {"bind", NULL, "listen at the address, as record does unless told", .on = &(peer).bind},   \
        {"connect", NULL, "call the address, as feed does unless told", .on = &(peer).connect},    \
        {"key", "FILE", "this side's secret key, from keygen", .text = &(peer).key_path},          \
        {"peer-key", "FILE", "the other side's public key; for a listener, a line for each",       \
         .text = &(peer).peer_keys_path},                                                          \
        {"follow", NULL, "go on after an end, and wait for peers without limit",                   \
         .on = &(peer).follow},                                                                    \
    {                                                                                              \
        "reconnect-timeout", "S", "seconds to wait for a peer or the daemon (30)",                 \
            .number = &(peer).patience_s                                                           \
    }

/* Checks the flags and the address, loads the keys, and fills in `connection`. It opens nothing. */
int peer_check(struct peer *peer, const struct args *args, bool binds_by_default,
               struct sigpipe_connection *connection, struct error *error);

/* `type` is a ZeroMQ socket type. Queues are sized for frames of `frame_bytes`. */
int peer_open(struct peer *peer, int type, uint64_t frame_bytes, struct error *error);

/*
 * Waits up to `timeout_ms` for ZMQ_POLLIN or ZMQ_POLLOUT, and follows peers' coming and going
 * meanwhile. Returns 1 when ready, else 0; or a failure once nobody has been there for too long.
 */
int peer_wait(struct peer *peer, short events, int timeout_ms, struct error *error);

/* A peer's arrival may be told after it was first sent to, so only a departure is sure. */
static inline bool peer_has_left(const struct peer *peer)
{
    return peer->departures && !peer->connections;
}

/* ZeroMQ tells of a departure before it has handed over, or let go of, the last messages. */
bool peer_has_settled(const struct peer *peer);

/* As peer_wait, but leaves the socket alone, which so keeps what a departed peer never got. */
void peer_listen(struct peer *peer, int timeout_ms);

/* Whether the kernel has bytes that a peer is yet to take. */
bool peer_has_backlog(const struct peer *peer);

void peer_close(struct peer *peer);

int socket_feed(char **words, struct error *error);
int socket_record(char **words, struct error *error);
int socket_keygen(char **words, struct error *error);
