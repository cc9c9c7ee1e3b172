/* Reads the lines of one config file, and hands on its sections and keys. */
#pragma once

#include "common/base/error.h"
#include "common/base/numbers.h"

#include <stdio.h>

#define LIMIT_CONFIG_BYTES (64 * MIB) /* of one file */

/* `origin` is "file:line". The first failure ends the reading, and gets that in front. */
struct config_listener {
    int (*section)(void *context, const char *title, const char *origin, struct error *error);
    int (*key)(void *context, const char *key, const char *value, const char *origin,
               struct error *error);
    void *context;
};

int config_syntax_read(FILE *file, const char *path, const struct config_listener *listener,
                       struct error *error);
