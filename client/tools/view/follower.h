/*
 * A thread that takes each frame of a stream as it comes, as a consumer that holds nobody back. Its
 * kind says what is kept of the frames.
 */
#pragma once

#include "client/flow/values.h"

#include <pthread.h>
#include <sigpipe.h>

struct follower;

/* All are called with the lock held. */
struct follower_kind {
    size_t bytes; /* of a struct that begins with the follower, and is zero at first */
    /* Before the follower takes a description, with what that means. It still has the last. */
    int (*learn)(struct follower *follower, const json_t *description, const struct values *values,
                 struct error *error);
    /* `is_first`: of those that came from this producer. */
    void (*keep)(struct follower *follower, const struct sigpipe_frame *frame, bool is_first);
    /* Frames went by up to now, which no later frame's `missed` tells of. May be NULL. */
    void (*lose)(struct follower *follower);
    void (*release)(struct follower *follower);
};

struct follower {
    const struct follower_kind *kind;
    const char *runtime_dir;
    char stream[NAME_BYTES];
    uint64_t volume_bytes; /* the most that the B-scans of a volume may take */
    pthread_t thread;

    pthread_mutex_t lock; /* over all that follows, and what the kind keeps */
    pthread_cond_t changed;
    bool closing;
    int result; /* 0, or a failure that `why` tells of. -EAGAIN asks the thread to attach */
    struct error why;

    json_t *description; /* of the newest frame */
    struct values values;
    struct sigpipe_stream_info shape;
    uint64_t stamp; /* rises with each frame, and differs from any other follower's */
};

/* Give the first four members of `wanted`, and zero the rest. */
int follower_open(const struct follower *wanted, struct follower **follower, struct error *error);
void follower_close(struct follower *follower);

/* With the lock held. It waits for a change, and returns false at the deadline. */
bool follower_await(struct follower *follower, uint64_t deadline_ns);

/* Whether both objects have the same in these members. `names` ends with NULL. */
bool members_agree(const json_t *a, const json_t *b, const char *const *names);
