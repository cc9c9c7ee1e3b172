/* Syncs the open file of a recording at intervals, and finishes closed ones in their order. */
#include "client/files/write/syncer.h"

#include "client/cli/stop.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SYNC_PERIOD_S 2
#define TASKS_PER_FILE 3 /* to follow it, to finish it, and to close it */

struct syncer {
    pthread_t thread;
    atomic_int failure; /* `error` is written once, before this */
    struct error error;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    uint64_t added;
    uint64_t taken;
    size_t capacity;
    struct task tasks[];
};

/* The next that was asked for, or else a sync at `due`, which is NULL where none is wanted. */
static struct task await_task(struct syncer *syncer, const struct timespec *due)
{
    struct task task = {.kind = TASK_SYNC};
    int waited = 0;

    pthread_mutex_lock(&syncer->lock);
    while (syncer->taken == syncer->added && waited != ETIMEDOUT)
        waited = due ? pthread_cond_clockwait(&syncer->changed, &syncer->lock, CLOCK_MONOTONIC, due)
                     : pthread_cond_wait(&syncer->changed, &syncer->lock);
    if (syncer->taken < syncer->added)
        task = syncer->tasks[syncer->taken++ % syncer->capacity];
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->lock);
    return task;
}

static void *serve(void *argument)
{
    struct syncer *syncer = argument;
    struct sink *followed = NULL;
    struct timespec due = {0};

    for (;;) {
        struct task task = await_task(syncer, followed ? &due : NULL);
        struct error error;
        int result = 0;

        switch (task.kind) {
        case TASK_FOLLOW:
            followed = task.sink;
            due = (struct timespec){0};
            break;
        case TASK_SYNC:
            clock_gettime(CLOCK_MONOTONIC, &due);
            due.tv_sec += SYNC_PERIOD_S;
            result = sink_sync(followed, &error);
            break;
        case TASK_FINISH:
            followed = NULL;
            result = sink_finish(task.sink, task.reason, task.missed, &error);
            break;
        case TASK_CLOSE:
            followed = NULL;
            sink_close(task.sink);
            break;
        case TASK_FILE:
            result = task.file->fd < 0 ? 0 : outfile_sync(task.file, &error);
            outfile_close(task.file);
            free(task.file);
            break;
        case TASK_STOP:
            return NULL;
        }
        if (result < 0 && !syncer->failure) {
            syncer->error = error;
            syncer->failure = result;
        }
    }
}

int syncer_start(size_t most_waiting, struct syncer **syncer, struct error *error)
{
    size_t capacity = TASKS_PER_FILE * most_waiting;
    struct syncer *made = calloc(1, sizeof *made + capacity * sizeof *made->tasks);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->capacity = capacity;
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->changed, NULL);
    int result = stop_start_thread(&made->thread, serve, made, error);

    if (result < 0)
        free(made);
    else
        *syncer = made;
    return result;
}

void syncer_ask(struct syncer *syncer, struct task task)
{
    pthread_mutex_lock(&syncer->lock);
    while (syncer->added - syncer->taken == syncer->capacity)
        pthread_cond_wait(&syncer->changed, &syncer->lock);
    syncer->tasks[syncer->added++ % syncer->capacity] = task;
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->lock);
}

int syncer_check(struct syncer *syncer, struct error *error)
{
    int failure = syncer->failure;

    if (failure)
        *error = syncer->error;
    return failure;
}

int syncer_stop(struct syncer *syncer, struct error *error)
{
    if (!syncer)
        return 0;
    syncer_ask(syncer, (struct task){.kind = TASK_STOP});
    pthread_join(syncer->thread, NULL);
    int result = syncer_check(syncer, error);

    pthread_cond_destroy(&syncer->changed);
    pthread_mutex_destroy(&syncer->lock);
    free(syncer);
    return result;
}
