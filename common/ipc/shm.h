/* Shared memory that has no name and travels as a descriptor. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one holds nothing. */
struct shm {
    void *data;
    size_t bytes; /* whole pages */
    int fd;
};

enum shm_writer {
    SHM_SIGPIPE, /* only the daemon and its engines write it */
    SHM_CLIENT,  /* a client writes it, so its size is sealed */
};

/* Creates zeroed memory, with every page reserved, and maps it. */
int shm_create(struct shm *shm, enum shm_writer writer, size_t bytes, struct error *error);

/* Maps all of `fd`, which it takes over, even when it fails. */
int shm_map(struct shm *shm, int fd, bool writable, struct error *error);

/* A new descriptor that can only read; or a negative errno value. */
int shm_read_only_fd(const struct shm *shm, struct error *error);

void shm_release(struct shm *shm);
