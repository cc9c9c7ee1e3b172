/* Runs one of sigpipe's programs, and takes the little that it prints. */
#pragma once

#include "common/base/locate.h"

#define SUBPROCESS_MAX_WORDS 8

/*
 * `words` are its arguments, and end with NULL. `input` is its standard input, or -1. `said` gets
 * its standard output, or for want of any its messages, where it succeeds, and otherwise why not:
 * -ENOENT where there is no such program, -ETIMEDOUT, or -EIO and its own message. Newlines become
 * spaces.
 */
int subprocess_run(enum program program, const char *const *words, int input, unsigned timeout_s,
                   struct error *said);
