/* The daemon's messages, a line each on standard error. Only the control loop's thread logs. */
#pragma once

#include <stdbool.h>

/* Leaves out log_info. */
void log_set_quiet(bool quiet);

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A warning that a client can cause at will, so only a few a second are written. */
void log_client(const char *format, ...) __attribute__((format(printf, 1, 2)));
