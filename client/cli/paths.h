/* Small questions about file names. */
#pragma once

#include "common/base/error.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* In any letter case. */
static inline bool path_ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path);

    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static inline bool path_is_dash(const char *path)
{
    return strcmp(path, "-") == 0;
}

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The first `length` bytes of `stem`, then `suffix`. */
static inline int path_join(char path[PATH_MAX], const char *stem, size_t length,
                            const char *suffix, struct error *error)
{
    if (snprintf(path, PATH_MAX, "%.*s%s", (int)length, stem, suffix) >= PATH_MAX)
        return error_set(error, -ENAMETOOLONG, "the path is too long: %s", stem);
    return 0;
}
