/* The daemon's messages, to standard error or the journal. Only the control loop's thread logs. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

/* A journal entry's fields. Each topic has its own limit on the rate. */
struct log_fields {
    int priority;       /* LOG_ERR, LOG_WARNING or LOG_INFO */
    const char *topic;  /* daemon, config, engine, stream, client or health */
    const char *stream; /* these two may be NULL */
    const char *cause;  /* of a problem with health */
    int client_pid;     /* or 0 */
};

/* Leaves out LOG_INFO. */
void log_set_quiet(bool quiet);

void log_write(const struct log_fields *fields, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define log_info(name, ...) log_write(&(struct log_fields){LOG_INFO, .topic = (name)}, __VA_ARGS__)
#define log_warning(name, ...)                                                                     \
    log_write(&(struct log_fields){LOG_WARNING, .topic = (name)}, __VA_ARGS__)

/* About one stream. */
#define log_stream(priority, name, ...)                                                            \
    log_write(&(struct log_fields){(priority), "stream", .stream = (name)}, __VA_ARGS__)

/* A warning that a client can cause at will. `name` is its stream's, or NULL. */
#define log_client(pid, name, ...)                                                                 \
    log_write(&(struct log_fields){LOG_WARNING, "client", (name), .client_pid = (pid)}, __VA_ARGS__)

/* Why the daemon ends. It is never left out, and stays as the unit's status line. */
void log_last_words(const struct error *why);

/* Says how many messages were left out in the periods that are over at `now_ns`. */
void log_report_left_out(uint64_t now_ns);
