/* The followers that open pages use: one of each kind for a stream, shared. Any thread may call. */
#pragma once

#include "client/tools/view/follower.h"

#define MOST_FOLLOWERS 16

struct follower_place {
    struct follower *follower; /* NULL: vacant */
    unsigned borrowers;
    uint64_t used_ns;
    uint64_t expires_ns;
};

/* Give the first three, and zero the rest. */
struct followers {
    const char *runtime_dir;
    uint64_t volume_bytes; /* for each */
    pthread_mutex_t lock;
    struct follower_place all[MOST_FOLLOWERS];
};

/* Opens the follower if need be. It is attached, and locked until followers_return(). */
int followers_borrow(struct followers *followers, const struct follower_kind *kind,
                     const char *stream, struct follower **follower, struct error *error);

/* It goes on for two minutes, or for `stay_ns` if that is longer. */
void followers_return(struct followers *followers, struct follower *follower, uint64_t stay_ns);

/* Closes those that no page has used for that long. */
void followers_sweep(struct followers *followers);

/* Once no other thread is left. */
void followers_free(struct followers *followers);
