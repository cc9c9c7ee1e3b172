/* The producers and consumers of one trial, each a process that uses libsigpipe as any would. */
#pragma once

#include "client/ctl/bench/pattern.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/types.h>

#define FLAT_OUT 0.0
#define ONE_AT_A_TIME (-1.0) /* each frame once the result of the last has been checked */

#define MOST_LATENCIES (UINT32_C(1) << 20)

#define GROUP_MOST_CLIENTS 16

enum phase {
    PHASE_WARM_UP,
    PHASE_MEASURE,
    PHASE_FINISH,
};

/* What one client tells the others, in memory that they share. */
struct tally {
    alignas(128) _Atomic uint64_t frames; /* checked so far; see every_frame_has_a_result() */
    alignas(128) atomic_bool ready;       /* attached; a producer has also filled every slot */
    struct error error;                   /* once it has exited with EXIT_FAILED */
};

/* The times from commit to wake-up during PHASE_MEASURE, to read once the consumer has exited. */
struct latencies {
    uint32_t count;
    float microseconds[MOST_LATENCIES];
};

struct client_task {
    const char *runtime_dir;
    const char *stream;
    const struct recipe *recipe;
    uint64_t line_stride; /* the input's key */
    const struct pattern *pattern;
    uint32_t spin_us;
    const _Atomic(enum phase) *phase;
    struct tally *tally;

    double pace;                 /* a producer's: frames a second, FLAT_OUT or ONE_AT_A_TIME */
    double jitter;               /* a producer's: the share by which a gap varies either way */
    const struct tally *first;   /* a producer's: of its first consumer */
    struct latencies *latencies; /* a consumer's, or NULL */
};

/* It lies in memory that is shared with its members. */
struct client_group {
    struct tally tallies[GROUP_MOST_CLIENTS];
    size_t count;
    pid_t pids[GROUP_MOST_CLIENTS]; /* 0 once reaped */
    const char *roles[GROUP_MOST_CLIENTS];
    _Atomic(enum phase) phase;
    struct latencies latencies;
};

/* Otherwise results may be too rare to count by, and the producer counts the frames that it sends.
 */
static inline bool every_frame_has_a_result(const struct contract *contract)
{
    return contract_mean_lines(contract) >= (double)contract->run_lines;
}

int client_group_open(struct client_group **group, struct error *error);

/* Starts a process for `task`, less its phase and tally, and waits until that is ready. */
int client_group_add(struct client_group *group, bool produces, struct client_task task,
                     struct error *error);

/* Waits so long. Fails at once with the error of a member that fails, or with -EINTR. */
int client_group_watch(struct client_group *group, double seconds, struct error *error);

/* Lets the producers finish, and waits until the consumers have checked the last frame. */
int client_group_finish(struct client_group *group, struct error *error);

/* Kills the members that are left. Accepts NULL. */
void client_group_close(struct client_group *group);
