/* The thread that checks samples of real results, and the budget that says when one is taken. */
#pragma once

#include "daemon/engine/live_check.h"

#include <pthread.h>
#include <stdatomic.h>

/* One plan's checks. */
struct watch {
    _Atomic uint64_t due_ns; /* of the next sample; WATCH_BUSY from then until it is checked */
    const char *name;
    struct backend_plan *plan;
    struct live_sample *sample;
    uint32_t worker; /* that the sample is from */
    uint64_t copy_ns;
    bool is_queued;
    struct watch *next; /* of all the checker's */
};

struct checker {
    struct backend *backend;
    uint32_t cores; /* that the engine's work can occupy */
    /* Called on the checker's thread, with what live_check() gave. */
    void (*tell)(void *owner, int verdict, const struct error *error);
    void *owner;

    bool every_job;
    bool started;
    bool quit;
    pthread_t thread;
    pthread_mutex_t lock; /* for `quit`, the list and `is_queued`; never held during a check */
    pthread_cond_t queued;
    pthread_cond_t checked;
    struct watch *watches;
};

/* Set the first four fields before. */
int checker_start(struct checker *checker, struct error *error);
/* Waits for the check in hand. Accepts one that never started. */
void checker_stop(struct checker *checker);

/* The plan's first job is due. `name`, `plan` and `recipe` outlive the watch. */
int checker_watch(struct checker *checker, struct watch *watch, const char *name,
                  struct backend_plan *plan, const struct recipe *recipe, struct error *error);
/* Waits for the check of a sample that has been taken, if there is one. False: it goes on. */
bool checker_await(struct checker *checker, const struct watch *watch, uint64_t patience_ns);
/* Waits for its last check. Accepts a watch of zeros. */
void checker_unwatch(struct checker *checker, struct watch *watch);

/*
 * For a worker that has run a part, before its receipt: copies a sample if one is due. Where that
 * gives true it calls checker_submit() after the receipt, so that the frame waits for no wake-up.
 */
bool checker_sample(struct checker *checker, struct watch *watch, uint32_t worker,
                    const struct part *part);
void checker_submit(struct checker *checker, struct watch *watch);
