/* A message for people, built where the cause is known, beside a negative errno value. */
#pragma once

#define ERROR_TEXT_BYTES 768

/* The exit statuses of every program, beside 0. */
enum {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2, /* wrong usage or settings */
};

struct error {
    char text[ERROR_TEXT_BYTES];
};

/* Control characters become '?', so that quoted user text cannot forge a log line. */
void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the message and yields `code`: return error_set(error, -EINVAL, "...", ...); */
#define error_set(error, code, ...) (error_format((error), __VA_ARGS__), (code))

/* Sets the message, followed by ": " and errno's text, and returns -errno. */
int error_from_errno(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts context, followed by ": ", in front of the message. */
void error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Replaces the control characters of `text` by '?', in place. */
void text_make_printable(char *text);

/* The same for every byte that is not printable ASCII: for text that JSON must be able to carry. */
void text_make_ascii(char *text);
