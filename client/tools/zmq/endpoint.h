/* One ZeroMQ socket: its address and options, and waiting on it while peers come and go. */
#pragma once

#include "client/cli/args.h"
#include "client/tools/zmq/gate.h"

#include <limits.h>
#include <sigpipe.h>
#include <zmq.h>

#define ENDPOINT_WEIGH_MS 10

/* The flags fill in the first group. Zero the rest. */
struct endpoint {
    bool pubsub;
    bool bind;
    bool connect;
    bool follow;
    struct keys keys;
    double patience_s;

    const char *url;
    char address[PATH_MAX]; /* as ZeroMQ takes it */
    bool sends;
    uint64_t longest_bytes; /* of a message that it takes */
    void *context;
    void *socket;
    struct links links;
    struct gate gate;
    uint64_t tended_ns;
    uint64_t weighed_ns;
    const char *socket_path; /* to remove at the end */
};

/* The flags that both directions have. */
#define ENDPOINT_FLAGS(endpoint)                                                                   \
    {"pubsub", NULL, "PUB and SUB, in place of PUSH and PULL", .on = &(endpoint).pubsub},          \
        {"bind", NULL, "listen at the address, as record does unless told",                        \
         .on = &(endpoint).bind},                                                                  \
        {"connect", NULL, "call the address, as feed does unless told",                            \
         .on = &(endpoint).connect},                                                               \
        {"peers", "N", "take N peers at once (1, or for record --pubsub any number)",              \
         .count = &(endpoint).gate.most_peers},                                                    \
        {"key", "FILE", "this side's secret key, from keygen", .text = &(endpoint).keys.own_path}, \
        {"peer-key", "FILE", "the other side's public key; for a listener, a line for each",       \
         .text = &(endpoint).keys.peers_path},                                                     \
        {"follow", NULL, "go on after an end, and wait for peers without limit",                   \
         .on = &(endpoint).follow},                                                                \
    {                                                                                              \
        "reconnect-timeout", "S", "seconds to wait for a peer or the daemon (30)",                 \
            .number = &(endpoint).patience_s                                                       \
    }

/* Checks the flags and the address, loads the keys, and fills in `connection`. It opens nothing. */
int endpoint_check(struct endpoint *endpoint, const struct args *args, bool sends,
                   struct sigpipe_connection *connection, struct error *error);

/* Queues are sized for frames of `frame_bytes`. */
int endpoint_open(struct endpoint *endpoint, uint64_t frame_bytes, struct error *error);

/*
 * Waits up to `timeout_ms` for `item`, which may be NULL, and follows peers' coming and going
 * meanwhile. Returns 1 when it is ready, or else 0, which may be early.
 */
int endpoint_wait(struct endpoint *endpoint, const zmq_pollitem_t *item, int timeout_ms,
                  struct error *error);

/*
 * ZeroMQ's queue counts messages, so those longer than a frame could fill any memory. Call this
 * between messages, every ENDPOINT_WEIGH_MS. It fails where the senders cannot be held back.
 */
int endpoint_limit_queue(struct endpoint *endpoint, struct error *error);

/* Fails once it has been too long without a peer, or without knowing its rights. */
int endpoint_check_patience(const struct endpoint *endpoint, struct error *error);

/* Whether every peer's rights were known at the last wait. Until then no frame may move. */
static inline bool endpoint_is_sure(const struct endpoint *endpoint)
{
    return !endpoint->gate.unsure_since_ns;
}

/* Whether PUSH would give the next frame to a peer, and not to the queue of some other link. */
bool endpoint_can_push(const struct endpoint *endpoint);

/* Whether its sender has lost its rights. */
bool endpoint_is_revoked(const struct endpoint *endpoint, const zmq_msg_t *message);

void endpoint_close(struct endpoint *endpoint);
