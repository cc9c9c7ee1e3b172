/* Walks through a JSON file a member or an element at a time, so that its size does not matter. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define SCAN_KEY_BYTES 64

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

/* Enters the value that comes next, which must begin with `opener`: '{' or '['. */
int scan_enter(FILE *file, char opener, struct scan *scan, struct error *error);

/* Each returns 1 where a value comes next, which the caller then takes, and 0 at the end. */
int scan_element(struct scan *scan, struct error *error);
int scan_member(struct scan *scan, char key[SCAN_KEY_BYTES], struct error *error);

/* Takes a whole number of up to 64 bits, which is one more than jansson has. */
int scan_count(FILE *file, uint64_t *count, struct error *error);

/* Takes any value, and keeps none of it. */
int scan_skip(FILE *file, struct error *error);
