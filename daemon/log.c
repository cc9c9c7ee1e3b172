/* The daemon's messages, a line each on standard error or an entry each in the journal. */
#include "daemon/log.h"

#include "common/base/clock.h"
#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION /* it would be this file's, for every message */
#include <systemd/sd-journal.h>

#define CLIENT_LINES 20
#define CLIENT_PERIOD_NS (10 * NS_PER_S)

static bool is_quiet;

/* systemd says which file its journal is, so that a redirected standard error stays plain. */
static bool stderr_is_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat file;
    char ours[64];

    if (!journal || fstat(STDERR_FILENO, &file) < 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(journal, ours) == 0;
}

__attribute__((format(printf, 3, 0))) static void write_line(int priority, const char *topic,
                                                             const char *format, va_list arguments)
{
    char line[2 * ERROR_TEXT_BYTES];

    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);
    if (!stderr_is_journal() ||
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "SIGPIPE_TOPIC=%s", topic,
                        "SYSLOG_IDENTIFIER=sigpiped", NULL) < 0)
        fprintf(stderr, "sigpiped: %s\n", line);
}

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void log_info(const char *topic, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!is_quiet)
        write_line(LOG_INFO, topic, format, arguments);
    va_end(arguments);
}

void log_warning(const char *topic, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_WARNING, topic, format, arguments);
    va_end(arguments);
}

void log_error(const char *topic, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_line(LOG_ERR, topic, format, arguments);
    va_end(arguments);
}

void log_client(const char *format, ...)
{
    static uint64_t period_end_ns;
    static unsigned lines;
    va_list arguments;

    if (clock_now_ns() >= period_end_ns) {
        if (lines > CLIENT_LINES)
            log_warning("client", "%u messages about clients were left out", lines - CLIENT_LINES);
        period_end_ns = clock_now_ns() + CLIENT_PERIOD_NS;
        lines = 0;
    }
    va_start(arguments, format);
    if (++lines <= CLIENT_LINES)
        write_line(LOG_WARNING, "client", format, arguments);
    va_end(arguments);
}
