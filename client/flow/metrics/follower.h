/* Follows a stream of --levels on a thread of its own, through live changes and restarts. */
#pragma once

#include "client/flow/metrics/readings.h"
#include "common/base/freshness.h"

#include <pthread.h>
#include <sigpipe.h>

/* Give the first four, and zero the rest. */
struct follower {
    const char *stream;
    const char *runtime_dir;
    bool is_once; /* it ends after a frame, or once one is overdue */

    pthread_mutex_t lock;      /* for these four, while it runs */
    struct readings *readings; /* NULL until the stream has been seen */
    struct cadence cadence;
    uint64_t expires_ns; /* when the newest values are no longer those of the present */
    uint64_t missed;

    pthread_t thread;
    bool is_running;
    struct sigpipe_consumer *consumer;
    bool is_described; /* by the daemon that it is attached to */
    void *copy;
    size_t capacity;
    struct error told; /* the last trouble */
};

/*
 * Learns the stream and attaches. -EINVAL and -ENOENT: it will not do, as things are. After any
 * failure it can still be started, and tries again.
 */
int follower_attach(struct follower *follower, struct error *error);

int follower_start(struct follower *follower, struct error *error);

/* Waits for its thread, which a request to stop ends too. */
void follower_join(struct follower *follower);

void follower_free(struct follower *follower);
