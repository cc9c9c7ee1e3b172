/* What producers and consumers share: attaching, waiting, and finding a restarted daemon. */
#pragma once

#include "client/lib/attachment.h"

#include <sys/un.h>

enum connection_state {
    CONNECTION_ATTACHED,
    CONNECTION_ENDED,    /* the daemon has gone, and the role has yet to settle what is left */
    CONNECTION_AWAY,     /* waiting to try again */
    CONNECTION_GREETING, /* the hello is sent */
};

/* What `opaque` holds, in a slot or a frame. */
enum {
    RECEIPT_SERIAL,
    RECEIPT_SLOT,
    RECEIPT_NUMBER,
    RECEIPT_SESSION, /* a frame's */
};

struct connection {
    enum connection_state state;
    struct attachment *newest; /* never NULL once open; older ones hang from it */
    struct wire_hello hello;
    struct sockaddr_un address;
    int socket;
    int tether; /* the socket from before the stream moved: while open, it keeps the place */
    int timer;
    int poller;       /* the socket and the timer, as one descriptor that outlasts daemons */
    struct shm lease; /* a struct lease, where it has one */
    pid_t owner;
    uint64_t spin_ns;
    int32_t reconnect_timeout_ms;
    uint64_t away_since_ns;
    uint64_t next_try_ns;
    uint64_t receipts;
    int failure; /* final, once set */
    struct error error;
};

/* The state of one call that waits. */
struct wait {
    int timeout_ms;
    uint64_t began_ns;
    uint64_t roused_ns; /* it polls until it has waited this long */
    bool flag_raised;
    bool slept;
};

/* The role fills in its part of `hello` first. Call connection_close() whatever this returns. */
int connection_open(struct connection *connection, const char *stream,
                    const struct sigpipe_connection *options);
void connection_close(struct connection *connection);

/* Copies the message out for a failed open, and returns `code`. */
int connection_report(const struct connection *connection, int code, struct sigpipe_error *error);

/* Notices that the daemon closed the link or dropped the client. Returns the final failure, or 0.
 */
int connection_check(struct connection *connection);

/* Notices a daemon that died, at the cost of a system call. */
void connection_probe(struct connection *connection);

/* Takes the next step towards a restarted daemon, without waiting. 1: attached anew. */
int connection_restore(struct connection *connection);

/* Call when there is nothing to do, and look again if it returns 0. */
int connection_wait(struct connection *connection, struct wait *wait);

/* Leaves word of how far this client has come, in case both it and the daemon die. */
static inline void connection_note(struct connection *connection, struct position reached)
{
    if (connection->lease.data)
        bookmark_set(&((struct lease *)connection->lease.data)->reached, reached);
}

/* The same for its having ended on purpose. */
void connection_note_closed(struct connection *connection);

/* Has the daemon look at the link. */
void connection_ring(struct connection *connection);

/* Leaves a descriptor for the daemon's next look. */
static inline void connection_post(struct connection *connection,
                                   const struct descriptor *descriptor)
{
    struct ring *ring = &connection->newest->link.returned;

    ring_put(ring, descriptor);
    ring_publish(ring);
}

static inline void connection_send(struct connection *connection,
                                   const struct descriptor *descriptor)
{
    connection_post(connection, descriptor);
    connection_ring(connection);
}

/* Marks a slot of the newest attachment as the user's, with a receipt for it in `opaque`. */
void connection_lend(struct connection *connection, uint32_t slot, uint64_t opaque[4]);

/* The attachment and slot that a receipt names, if the user still holds it; else NULL. */
struct attachment *connection_find(struct connection *connection, const uint64_t opaque[4],
                                   uint32_t *slot);

/* One slot fewer is kept. An old attachment goes with its last. */
void connection_let_go(struct connection *connection, struct attachment *attachment);
