/* Hands a command over to the program of its own that faces a network or a camera. */
#pragma once

#include "common/base/locate.h"

/* Replaces this process, and returns only where that fails. `words` is the tail of argv. */
int tool_exec(enum program tool, char **words, struct error *error);

/* The whole of such a program's main(): runs `command`, and reports as sigpiped-ctl does. */
int tool_main(int (*command)(char **words, struct error *error), char **argv);
