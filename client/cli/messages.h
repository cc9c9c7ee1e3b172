/* Lines and messages for people. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define PROGRAM_NAME "sigpiped-ctl"
#define VERSION_LINE PROGRAM_NAME " " SIGPIPE_VERSION

/* Control characters become '?', so that quoted user text stays text. It ends in no space. */
void print_line(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* One line on standard error, after the program's name. The format is a literal. */
#define print_message(...) print_line(stderr, PROGRAM_NAME ": " __VA_ARGS__)

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
