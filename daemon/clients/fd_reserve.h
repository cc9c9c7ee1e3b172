/* Keeps file descriptors back, so that no number of clients stops an engine from being replaced. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

/* How many must be left after each kind of use. An engine's start takes eight. */
enum fd_reserve {
    RESERVE_AFTER_CALLER = 12, /* or a change */
    RESERVE_AFTER_RETURN = 18, /* of a client that has a place already */
    RESERVE_AFTER_CLIENT = 22,
};

/* Descriptors are given out lowest first, so the highest numbers are the reserve. */
static inline bool fd_reserve_is_left(enum fd_reserve reserve)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    int lowest = open("/", O_PATH | O_CLOEXEC);

    if (lowest < 0)
        return false;
    close(lowest);
    getrlimit(RLIMIT_NOFILE, &files);
    return (rlim_t)lowest + reserve <= files.rlim_cur;
}

#define FD_RESERVE_ADVICE "the daemon is at its limit of open files; raise that (LimitNOFILE)"
