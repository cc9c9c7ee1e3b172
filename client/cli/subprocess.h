/* Runs one of sigpipe's programs, and takes its messages. */
#pragma once

#include "common/base/locate.h"

#include <sys/types.h>

#define SUBPROCESS_MAX_WORDS 8

struct subprocess {
    pid_t pid; /* 0: none runs */
    int messages;
};

/*
 * `words` are its arguments, and end with NULL. `input`, which may be -1, and `output` are its
 * standard input and output. -ENOENT: there is no such program.
 */
int subprocess_start(enum program program, const char *const *words, int input, int output,
                     struct subprocess *child, struct error *error);

/*
 * Waits for its end. `said` gets its messages, with spaces for newlines. -EINVAL: it ended with
 * EXIT_USAGE; -ECANCELED: by a signal; -EIO: it failed otherwise.
 */
int subprocess_wait(struct subprocess *child, struct error *said);

/* Ends it, if one runs. */
void subprocess_kill(struct subprocess *child);

/*
 * Runs one that prints little. `said` gets its standard output, or for want of any its messages,
 * where it succeeds, and otherwise why not: -ENOENT, -ETIMEDOUT, or -EIO and its own message.
 */
int subprocess_run(enum program program, const char *const *words, int input, unsigned timeout_s,
                   struct error *said);
