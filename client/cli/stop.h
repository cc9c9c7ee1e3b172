/* One request to stop, made by a signal or by any thread, that every wait can see. */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The longest that a call into libsigpipe waits before its caller looks for a stop. */
#define STOP_POLL_MS 100

/*
 * From here on SIGINT, SIGTERM and SIGHUP request a stop, and a later one ends the program at once.
 * A closed pipe and a limit on file size become errors of write().
 */
int stop_install(struct error *error);

void stop_request(void);
bool stop_requested(void);

/* Waits for poll() `events`. Returns 0, -EINTR after a stop, or -ETIMEDOUT at `deadline_ns`. */
int stop_wait(int fd, short events, uint64_t deadline_ns);

#define NO_DEADLINE UINT64_MAX

static inline uint64_t stop_next_poll_ns(void)
{
    return clock_now_ns() + STOP_POLL_MS * NS_PER_MS;
}

static inline void stop_sleep_until(uint64_t deadline_ns)
{
    stop_wait(-1, 0, deadline_ns);
}

/* Whether a call into libsigpipe has only stopped waiting, and may be made again. */
static inline bool stop_is_wait(int result)
{
    return result == -ETIMEDOUT || result == -EINTR;
}

/* How long a wait may last. Give the first two, and zero the rest. */
struct patience {
    uint64_t in_all_ns; /* or NO_DEADLINE */
    uint64_t after_stop_ns;
    uint64_t began_ns;
    uint64_t stopped_ns;
};

/* Call it between the tries of a wait, which are counted from the first call. */
bool stop_has_patience(struct patience *patience);

/* Starts a thread that leaves signals to the main one, whose blocked write they must interrupt. */
int stop_start_thread(pthread_t *thread, void *(*run)(void *), void *argument, struct error *error);
