/* The record button: runs `sigpiped-ctl record` into one folder. Any thread may call. */
#pragma once

#include "client/cli/subprocess.h"
#include "common/base/limits.h"

#include <jansson.h>
#include <pthread.h>
#include <stdbool.h>

/* Give the first two, and zero the rest. */
struct recording {
    const char *runtime_dir;
    pthread_mutex_t lock;
    char folder[PATH_MAX]; /* empty: pages may not record */

    /* Of the one that runs, or else of the last. */
    struct subprocess child;
    char path[PATH_MAX];
    bool stopping;
    bool failed;
    struct error said;
};

/* Lets pages record into this folder, which must exist. */
int recording_allow(struct recording *recording, const char *folder, struct error *error);

/* A page names only the stream. The file is a new one, named for that and the time. */
int recording_start(struct recording *recording, const char *stream, struct error *error);

/* Asks it to close its file, and does not wait. */
void recording_stop(struct recording *recording);

/* Stops it, waits for its end, and prints what it said. */
void recording_finish(struct recording *recording);

/* `allowed`, `running`, and of the newest recording its `file`, `bytes`, `failed` and `said`. */
json_t *recording_state(struct recording *recording);
