/* CURVE keys, in files of one line of Z85 each. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

#define KEY_BYTES 32
#define KEY_TEXT_BYTES 41 /* Z85, with its NUL */

/* Reads up to `most` keys, and gives their count. Blank lines and those after a # are left out. */
int keys_load(const char *path, char (*keys)[KEY_TEXT_BYTES], size_t most, struct error *error);

int socket_keygen(char **words, struct error *error);
