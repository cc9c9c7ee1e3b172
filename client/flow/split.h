/* The numbered files of a recording that is split by size or time. */
#pragma once

#include "common/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* One of the two is set. */
struct split {
    uint64_t bytes;
    uint64_t ns;
};

static inline bool split_is_set(const struct split *split)
{
    return split->bytes || split->ns;
}

/* Takes a size, such as 500M or 2GiB, or a time, such as 30s, 10min, 1h or 1d. */
int split_parse(const char *text, struct split *split, struct error *error);

/* For a/scan.npy: a/scan-000001.npy, and so on. Give `pattern`, and zero the rest. */
struct series {
    const char *pattern;
    uint64_t number;
    char path[PATH_MAX];
};

/* Sets `path` to the next name. The first comes after every file of the series that exists. */
int series_next(struct series *series, struct error *error);
