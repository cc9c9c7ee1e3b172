/* The daemon's messages, a line each on standard error or an entry each in the journal. */
#include "daemon/log/log.h"

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION /* it would be this file's, for every message */
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#define PERIOD_NS (10 * NS_PER_S)
#define LINE_BYTES ((size_t)2 * ERROR_TEXT_BYTES)
#define MAX_FIELDS 7

/*
 * The rate limits. Each topic may write so many messages in a period, and then says how many it
 * left out, so a flood on one hides nothing on another. Clients get the fewest, since they can
 * cause theirs at will. Streams get a few each, since one change or fault may touch them all.
 */
static struct budget {
    const char *topic;
    const char *subject;
    unsigned allowed; /* in a period */
    unsigned asked;
    uint64_t period_end_ns;
} budgets[] = {
    {"client", "clients", .allowed = 20},
    {"config", "the config", .allowed = 100},
    {"engine", "engines", .allowed = 100},
    {"health", "health", .allowed = 100},
    {"stream", "streams", .allowed = 4 * LIMIT_STREAMS},
    {"daemon", "the daemon", .allowed = 100},
};

struct entry {
    struct iovec fields[MAX_FIELDS];
    char texts[MAX_FIELDS][LINE_BYTES + sizeof "MESSAGE="];
    int count;
};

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

__attribute__((format(printf, 2, 3))) static void add_field(struct entry *entry, const char *format,
                                                            ...)
{
    char *text = entry->texts[entry->count];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof entry->texts[0], format, arguments);
    va_end(arguments);
    entry->fields[entry->count++] = (struct iovec){text, strlen(text)};
}

static int send_to_journal(const struct log_fields *fields, const char *line)
{
    struct entry entry = {0};

    add_field(&entry, "MESSAGE=%s", line);
    add_field(&entry, "PRIORITY=%d", fields->priority);
    add_field(&entry, "SYSLOG_IDENTIFIER=sigpiped");
    add_field(&entry, "SIGPIPE_TOPIC=%s", fields->topic);
    if (fields->stream)
        add_field(&entry, "SIGPIPE_STREAM=%s", fields->stream);
    if (fields->cause)
        add_field(&entry, "SIGPIPE_CAUSE=%s", fields->cause);
    if (fields->client_pid)
        add_field(&entry, "SIGPIPE_CLIENT_PID=%d", fields->client_pid);
    return sd_journal_sendv(entry.fields, entry.count);
}

static void write_line(const struct log_fields *fields, const char *line)
{
    if (!stderr_is_journal() || send_to_journal(fields, line) < 0)
        fprintf(stderr, "sigpiped: %s\n", line);
}

void log_report_left_out(uint64_t now_ns)
{
    for (struct budget *budget = budgets; budget < budgets + COUNT_OF(budgets); budget++) {
        struct error line;

        if (now_ns < budget->period_end_ns)
            continue;
        if (budget->asked > budget->allowed) {
            error_format(&line, "%u messages about %s were left out",
                         budget->asked - budget->allowed, budget->subject);
            write_line(&(struct log_fields){LOG_WARNING, .topic = budget->topic}, line.text);
        }
        budget->asked = 0;
    }
}

static bool is_within_budget(const char *topic)
{
    struct budget *budget = budgets;

    while (budget < &budgets[COUNT_OF(budgets) - 1] && strcmp(budget->topic, topic) != 0)
        budget++;
    log_report_left_out(clock_now_ns());
    if (budget->asked == 0)
        budget->period_end_ns = clock_now_ns() + PERIOD_NS;
    return ++budget->asked <= budget->allowed;
}

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void log_write(const struct log_fields *fields, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;

    if ((is_quiet && fields->priority == LOG_INFO) || !is_within_budget(fields->topic))
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    write_line(fields, line);
}

/*
 * The journal looks an entry's unit up by its process, which may be gone by then. Standard error
 * was tied to the unit when it was opened.
 */
void log_last_words(const struct error *why)
{
    if (stderr_is_journal())
        fprintf(stderr, SD_ERR "%s\n", why->text);
    else
        fprintf(stderr, "sigpiped: %s\n", why->text);
    sd_notifyf(false, "STATUS=%s", why->text);
}
