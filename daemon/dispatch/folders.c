/* The threads that fold long sums, so that the dispatcher's own is free for frames. */
#include "daemon/dispatch/folders.h"

#include <sys/eventfd.h>

#define CPUS_FOR_EACH 3

/* A stretch of each, so that no pipeline waits for all of another's. False where there is none. */
static bool fold_round(const struct folders *folders)
{
    bool progress = false;

    for (struct fold *fold = folders->folds; fold < folders->folds + LIMIT_STREAMS; fold++) {
        enum folded folded = fold_stretch(fold);

        progress |= folded != FOLDED_NOTHING;
        if (folded == FOLDED_ALL)
            eventfd_write(folders->bell, 1);
    }
    return progress;
}

static void *run(void *argument)
{
    struct folders *folders = argument;

    while (!atomic_load(&folders->quit))
        if (!fold_round(folders))
            sem_wait(&folders->work);
    return NULL;
}

void folders_start(struct folders *folders, struct dispatch *dispatch, uint32_t cpus, int bell)
{
    uint64_t wanted = min_u64(cpus / CPUS_FOR_EACH, MOST_FOLDERS);

    folders->folds = dispatch->folds;
    folders->bell = bell;
    sem_init(&folders->work, 0, 0);
    while (folders->count < wanted &&
           pthread_create(&folders->threads[folders->count], NULL, run, folders) == 0)
        pthread_setname_np(folders->threads[folders->count++], "folder");
    dispatch->has_folders = folders->count > 0;
}

void folders_wake(struct folders *folders)
{
    for (uint32_t i = 0; i < folders->count; i++)
        sem_post(&folders->work);
}

void folders_stop(struct folders *folders)
{
    if (!folders->folds)
        return;
    atomic_store(&folders->quit, true);
    folders_wake(folders);
    for (uint32_t i = 0; i < folders->count; i++)
        pthread_join(folders->threads[i], NULL);
    sem_destroy(&folders->work);
}
