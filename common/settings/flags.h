/* The settings as flags of a command: each key with `-` for `_`, and always with a value. */
#pragma once

#include "common/settings/settings.h"

/* Without its "--". Returns `buffer`. */
const char *flag_of_key(const char *key, char buffer[NAME_BYTES]);

/* Lists the flags of `groups`, without their "--": number `index`, or NULL past the last. */
const char *flag_name(unsigned groups, size_t index, char buffer[NAME_BYTES]);

/*
 * Sets the key of `flag` (without its "--") in each of `targets` that has it. Paths are relative to
 * the working directory. -ENOENT where none has it: the message then offers the nearest spelling
 * among their flags and `others`, the command's own, which ends with NULL and may be NULL.
 */
int flag_set(struct settings *const *targets, size_t count, const char *flag, const char *text,
             const char *const *others, struct error *error);

/* Prints the flags of `groups` for --help, under a heading for each group. */
void flags_print_help(unsigned groups, FILE *file);
