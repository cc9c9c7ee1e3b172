/* Walks through a JSON file a member or an element at a time, so that its size does not matter. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* An object or array that is being walked. Each call fails with -EBADMSG on what is not JSON. */
struct scan {
    FILE *file;
    char closer;
    bool begun;
};

/*
 * Copies the wanted members of a file's object into `object`, and notes where the value of the last
 * other one begins. A byte order mark, and whatever follows the object, are passed over.
 */
int scan_document(FILE *file, bool (*is_wanted)(const char *key), json_t *object, off_t *skipped_at,
                  struct error *error);

/* The same with every number as a real, so that none is too large. It notes the member `noted`. */
int scan_foreign_document(FILE *file, bool (*is_wanted)(const char *key), json_t *object,
                          const char *noted, off_t *noted_at, struct error *error);

/* Enters the value that comes next, which must begin with `opener`: '{' or '['. */
int scan_enter(FILE *file, char opener, struct scan *scan, struct error *error);

/*
 * Takes the next element of a list, which must be an object. Those of its members that are among
 * `names`, which ends with NULL, go into `counts`. Returns 1, or 0 at the end of the list.
 */
int scan_counts(struct scan *list, const char *const *names, uint64_t *const *counts,
                struct error *error);
