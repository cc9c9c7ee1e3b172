/* Syncs the open file of a recording at intervals, and finishes closed ones in their order. */
#include "client/files/write/syncer.h"

#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SYNC_PERIOD_NS (2 * NS_PER_S)
#define TASKS_PER_FILE 2 /* to finish it, and to close it */

struct task {
    enum {
        TASK_SYNC,
        TASK_FINISH,
        TASK_CLOSE,
        TASK_FILE,
    } kind;
    struct sink *sink;
    const char *reason;
    uint64_t missed;
    struct outfile *file;
};

struct syncer {
    pthread_t thread;
    atomic_int failure; /* `error` is written once, before this */
    struct error error;

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    bool stopping;
    struct sink *followed;
    uint64_t due_ns;
    uint64_t added;
    uint64_t taken;
    size_t capacity;
    struct task tasks[];
};

static void perform(struct syncer *syncer, const struct task *task)
{
    struct error error;
    int result = 0;

    switch (task->kind) {
    case TASK_SYNC:
        result = sink_sync(task->sink, &error);
        break;
    case TASK_FINISH:
        result = sink_finish(task->sink, task->reason, task->missed, &error);
        break;
    case TASK_CLOSE:
        sink_close(task->sink);
        break;
    case TASK_FILE:
        result = task->file->fd < 0 ? 0 : outfile_sync(task->file, &error);
        outfile_close(task->file);
        free(task->file);
        break;
    }
    if (result < 0 && !syncer->failure) {
        syncer->error = error;
        syncer->failure = result;
    }
}

/* Called with the lock. False once it is stopping and nothing is left. */
static bool await_task(struct syncer *syncer, struct task *task)
{
    for (;;) {
        uint64_t now = clock_now_ns();

        if (syncer->taken < syncer->added) {
            *task = syncer->tasks[syncer->taken++ % syncer->capacity];
            pthread_cond_broadcast(&syncer->changed);
            return true;
        }
        if (syncer->stopping)
            return false;
        if (syncer->followed && now >= syncer->due_ns) {
            *task = (struct task){.kind = TASK_SYNC, .sink = syncer->followed};
            syncer->due_ns = now + SYNC_PERIOD_NS;
            return true;
        }
        uint64_t until = syncer->followed ? syncer->due_ns : now + SYNC_PERIOD_NS;

        pthread_cond_clockwait(
            &syncer->changed, &syncer->lock, CLOCK_MONOTONIC,
            &(struct timespec){(time_t)(until / NS_PER_S), (long)(until % NS_PER_S)});
    }
}

static void *serve(void *argument)
{
    struct syncer *syncer = argument;
    struct task task;

    pthread_mutex_lock(&syncer->lock);
    while (await_task(syncer, &task)) {
        pthread_mutex_unlock(&syncer->lock);
        perform(syncer, &task);
        pthread_mutex_lock(&syncer->lock);
    }
    pthread_mutex_unlock(&syncer->lock);
    return NULL;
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

void syncer_follow(struct syncer *syncer, struct sink *sink)
{
    pthread_mutex_lock(&syncer->lock);
    syncer->followed = sink;
    syncer->due_ns = 0;
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->lock);
}

static void add(struct syncer *syncer, struct task task)
{
    pthread_mutex_lock(&syncer->lock);
    if (task.sink == syncer->followed)
        syncer->followed = NULL;
    while (syncer->added - syncer->taken == syncer->capacity)
        pthread_cond_wait(&syncer->changed, &syncer->lock);
    syncer->tasks[syncer->added++ % syncer->capacity] = task;
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->lock);
}

void syncer_finish(struct syncer *syncer, struct sink *sink, const char *reason, uint64_t missed)
{
    add(syncer, (struct task){TASK_FINISH, sink, reason, missed, NULL});
}

void syncer_close(struct syncer *syncer, struct sink *sink)
{
    add(syncer, (struct task){.kind = TASK_CLOSE, .sink = sink});
}

void syncer_take_file(struct syncer *syncer, struct outfile *file)
{
    add(syncer, (struct task){.kind = TASK_FILE, .file = file});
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
    pthread_mutex_lock(&syncer->lock);
    syncer->stopping = true;
    pthread_cond_broadcast(&syncer->changed);
    pthread_mutex_unlock(&syncer->lock);
    pthread_join(syncer->thread, NULL);
    int result = syncer_check(syncer, error);

    pthread_cond_destroy(&syncer->changed);
    pthread_mutex_destroy(&syncer->lock);
    free(syncer);
    return result;
}
