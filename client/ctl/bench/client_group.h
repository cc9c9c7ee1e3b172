/* The client processes of one trial: starting, watching and ending them. */
#pragma once

#include "client/ctl/bench/clients.h"

#include <sys/types.h>

#define GROUP_MOST_CLIENTS 16

/* It lies in memory that is shared with its members. */
struct client_group {
    struct tally tallies[GROUP_MOST_CLIENTS];
    size_t count;
    pid_t pids[GROUP_MOST_CLIENTS]; /* 0 once reaped */
    const char *roles[GROUP_MOST_CLIENTS];
    _Atomic(enum phase) phase;
    struct latencies latencies;
};

int client_group_open(struct client_group **group, struct error *error);

/* Each starts a process for `task`, less its phase and tally, and waits until that is ready. */
int client_group_add_consumer(struct client_group *group, struct client_task task,
                              struct error *error);
int client_group_add_producer(struct client_group *group, struct client_task task,
                              struct error *error);

/* Waits so long. Fails at once with the error of a member that fails, or with -EINTR. */
int client_group_watch(struct client_group *group, double seconds, struct error *error);

/* Lets the producers finish, and waits until the consumers have checked the last frame. */
int client_group_finish(struct client_group *group, struct error *error);

/* Kills the members that are left. Accepts NULL. */
void client_group_close(struct client_group *group);
