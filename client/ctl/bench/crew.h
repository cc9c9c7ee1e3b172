/* The client processes of one trial: starting, watching and ending them. */
#pragma once

#include "client/ctl/bench/clients.h"

#include <sys/types.h>

#define CREW_MOST 16

/* It lies in memory that is shared with its members. */
struct crew {
    struct tally tallies[CREW_MOST];
    size_t count;
    pid_t pids[CREW_MOST]; /* 0 once reaped */
    const char *roles[CREW_MOST];
    _Atomic(enum phase) phase;
    struct latencies latencies;
};

int crew_open(struct crew **crew, struct error *error);

/* Each starts a process for `task`, less its phase and tally, and waits until that is ready. */
int crew_add_consumer(struct crew *crew, struct client_task task, struct error *error);
int crew_add_producer(struct crew *crew, struct client_task task, struct error *error);

/* Waits so long. Fails at once with the error of a member that fails, or with -EINTR. */
int crew_watch(struct crew *crew, double seconds, struct error *error);

/* Lets the producers finish, and waits until the consumers have checked the last frame. */
int crew_finish(struct crew *crew, struct error *error);

/* Kills the members that are left. Accepts NULL. */
void crew_close(struct crew *crew);
