/* Messages for people, on standard error. */
#pragma once

#include <stdint.h>

#define PROGRAM_NAME "sigpiped-ctl"
#define VERSION_LINE PROGRAM_NAME " " SIGPIPE_VERSION

/* Prints one line. Control characters become '?', so that quoted user text stays text. */
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
