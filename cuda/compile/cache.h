/* Compiled kernels on disk, so that a new engine compiles nothing that an earlier one has. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>

#define CACHE_ENTRIES 500 /* the least recently used go first */

/* What the driver loads. `data` is from malloc(). */
struct image {
    char *data;
    size_t bytes;
};

/* `image->data` stays NULL unless a whole, undamaged entry is there. */
void cache_read(uint64_t key, struct image *image);

/* Engines may do this at the same time. A failure's message has its remedy. */
int cache_write(uint64_t key, const struct image *image, struct error *error);
