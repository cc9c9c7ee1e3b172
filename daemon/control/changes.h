/* Changes the settings of a running daemon, one request at a time, each wholly or not at all. */
#pragma once

#include "daemon/daemon.h"

enum change_kind {
    CHANGE_SET,
    CHANGE_ADD,
    CHANGE_REMOVE,
    CHANGE_RELOAD,
};

/* `code` is 0, -ENOENT (no such stream), -EINVAL (wrong settings) or -EBUSY (not applied). */
typedef void change_done(void *context, int code, json_t *result, const struct error *error);

/* Requests wait until changes_start(). */
int changes_open(struct daemon *daemon, struct error *error);
void changes_start(struct changes *changes);

/* `done`, which may be NULL, is called on a later turn of the loop. NULL without memory. */
struct change *changes_submit(struct changes *changes, enum change_kind kind, json_t *params,
                              change_done *done, void *context);

/* `done` is not to be called. */
void change_disown(struct change *change);

/* Frees the plans of earlier settings whose last frames are done. */
void changes_collect(struct changes *changes);

/* An engine failed, perhaps because of the change being prepared, which is then given up. */
void changes_setback(struct changes *changes, const struct error *why);

/* Gives up every request, now and later. */
void changes_stop(struct changes *changes);

/* Once the loop has ended. Accepts NULL. */
void changes_free(struct changes *changes);
