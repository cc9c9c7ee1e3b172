/* Reads an INI file as Qt's QSettings writes it. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct ini_entry {
    char *group; /* empty for [General] */
    char *key;
    char *value;
    size_t line;
    bool is_read; /* ini_find() was asked for it */
};

struct ini {
    struct ini_entry *entries;
    size_t count;
};

/* Call ini_free() whatever this returns. */
int ini_read(const char *path, struct ini *ini, struct error *error);
void ini_free(struct ini *ini);

/* In any letter case. Of two, the later counts. NULL where there is none. */
const struct ini_entry *ini_find(struct ini *ini, const char *group, const char *key);
