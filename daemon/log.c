/* The daemon's messages, a line each on standard error. */
#include "daemon/log.h"

#include "common/base/clock.h"
#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define CLIENT_LINES 20
#define CLIENT_PERIOD_NS (10 * NS_PER_S)

static bool is_quiet;

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments)
{
    char line[2 * ERROR_TEXT_BYTES];

    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);
    fprintf(stderr, "sigpiped: %s\n", line);
}

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void log_info(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!is_quiet)
        write_line(format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void log_client(const char *format, ...)
{
    static uint64_t period_end_ns;
    static unsigned lines;
    va_list arguments;

    if (clock_now_ns() >= period_end_ns) {
        if (lines > CLIENT_LINES)
            log_warning("%u messages about clients were left out", lines - CLIENT_LINES);
        period_end_ns = clock_now_ns() + CLIENT_PERIOD_NS;
        lines = 0;
    }
    va_start(arguments, format);
    if (++lines <= CLIENT_LINES)
        write_line(format, arguments);
    va_end(arguments);
}
