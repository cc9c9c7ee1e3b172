/* A file that is written under no name, and appears at its path only once it is published. */
#pragma once

#include "common/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>

struct outfile {
    const char *name; /* for messages */
    int fd;           /* -1 once closed */
    bool is_stream;   /* a pipe or a device: written straight, and nothing can be taken back */
    bool force;
    bool interruptible;    /* a request to stop ends a write that blocks */
    char path[PATH_MAX];   /* absolute, with links followed */
    char hidden[PATH_MAX]; /* its name until then, on a file system that needs one */
};

/* Works out where `path`, or "-", leads, and touches nothing. `path` must outlive the outfile. */
int outfile_plan(struct outfile *file, const char *path, bool force, struct error *error);

/* Fails where a file is in the way and `force` was not given. Publishing checks this again. */
int outfile_refuse_existing(const struct outfile *file, struct error *error);

int outfile_create(struct outfile *file, struct error *error);

/* Opens a published file to write in it again, unless another has taken its absolute `path`. */
int outfile_reopen(struct outfile *file, const char *path, const struct stat *was,
                   struct error *error);

/* Appends all the parts, and uses them up. */
int outfile_write(const struct outfile *file, struct iovec *parts, size_t count,
                  struct error *error);
int outfile_write_at(const struct outfile *file, const void *data, size_t size, uint64_t offset,
                     struct error *error);

/* Cuts the file off or extends it, and appends from there. */
int outfile_truncate(const struct outfile *file, uint64_t size, struct error *error);

/* Reports what a network file system says only on closing. The file stays open. */
int outfile_check(const struct outfile *file, struct error *error);

/* Waits until the bytes are on the disk. Another thread may write meanwhile. */
int outfile_sync(const struct outfile *file, struct error *error);

/* Waits until the name that publishing gave is on the disk. */
int outfile_sync_name(const struct outfile *file, struct error *error);

/* Gives the file a `hidden` name, if it has none, which it keeps until it is published or closed.
 */
int outfile_name_hidden(struct outfile *file, struct error *error);

/* Whether publishing would replace a file. */
bool outfile_replaces(const struct outfile *file);

/* Gives the file its name. A file that it replaces was whole until this moment. */
int outfile_publish(struct outfile *file, struct error *error);

/* Syncs, publishes, and syncs the name: after a power cut there is the old file or the new one. */
int outfile_publish_synced(struct outfile *file, struct error *error);

/* A file that was not published vanishes. */
void outfile_close(struct outfile *file);
