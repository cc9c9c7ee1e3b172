/* The threads that fold long sums, so that the dispatcher's own is free for frames. */
#pragma once

#include "daemon/dispatch/core/state.h"

#include <pthread.h>

#define MOST_FOLDERS 4

struct folders {
    struct fold *folds;
    int bell;
    pthread_t threads[MOST_FOLDERS];
    uint32_t count;
    sem_t work;
    atomic_bool quit;
};

/*
 * Starts as many as suit `cpus` processors. Where none starts, the dispatcher folds by itself.
 * They write to the eventfd `bell` when they have finished a fold.
 */
void folders_start(struct folders *folders, struct dispatch *dispatch, uint32_t cpus, int bell);

void folders_wake(struct folders *folders);

/* Accepts zeroed ones. */
void folders_stop(struct folders *folders);
