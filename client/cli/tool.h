/* The start and end of sigpiped-ctl and of its tools, and the hand-over between them. */
#pragma once

#include "common/base/locate.h"

/* Replaces this process, and returns only where that fails. `words` is the tail of argv. */
int tool_exec(enum program tool, char **words, struct error *error);

/* Flushes standard output, and tells of a failure: that one, or a command's `result`. */
int tool_exit_status(int result, struct error *error);

/* The whole of such a program's main(): runs `command`, and reports as sigpiped-ctl does. */
int tool_main(int (*command)(char **words, struct error *error), char **argv);
