/* Decides which requests come from the page whose address was printed. */
#pragma once

#include "client/tools/http/listen.h"

#include <limits.h>

#define TOKEN_DIGITS 32

struct guard {
    char token[TOKEN_DIGITS + 1];
    /* Names of this machine beside localhost. Both are empty on loopback. */
    char machine[HOST_NAME_MAX + 1];
    char listened[NI_MAXHOST];
};

/* `address` is what --listen was given. */
int guard_init(struct guard *guard, const char *address, const struct listening *listening,
               struct error *error);

/*
 * Gives what follows /TOKEN in `path`, or NULL and the reason. `host` and `origin` are the
 * request's headers, or NULL.
 */
const char *guard_admit(const struct guard *guard, const char *path, const char *host,
                        const char *origin, struct error *error);
