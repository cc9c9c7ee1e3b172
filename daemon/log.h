/* The daemon's messages, to standard error or the journal. Only the control loop's thread logs. */
#pragma once

#include <stdbool.h>

/* Leaves out log_info. */
void log_set_quiet(bool quiet);

/* `topic` is the journal's field SIGPIPE_TOPIC: daemon, config, engine, stream or client. */
void log_info(const char *topic, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_warning(const char *topic, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_error(const char *topic, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A warning that a client can cause at will, so only a few a second are written. */
void log_client(const char *format, ...) __attribute__((format(printf, 1, 2)));
