/* The table of keys, which everything else in this folder is driven by. */
#pragma once

#include "common/settings/sections.h"

#define MOST_KEYS 128 /* and 64 in one section, which has a bit for each */

/* The daemon's, an input's, a stream's, and then each step's. */
extern struct key keys[];
extern size_t key_count;

/* In any section; NULL where there is none. */
const struct key *key_find(const char *name);

/* Finds a key of `section`, or says what is nearest or where the key belongs: -ENOENT. */
int key_lookup(enum section section, const char *name, const struct key **key, struct error *error);

/* A heading for the keys of one group. */
const char *key_group_title(enum key_group group);
