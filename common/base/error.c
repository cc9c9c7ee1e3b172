/* Builds error messages. */
#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

void text_make_ascii(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || (unsigned char)*text > '~')
            *text = '?';
}

/* Works on a copy, because the arguments may point into the message being replaced. */
__attribute__((format(printf, 3, 0))) static void compose(struct error *error, const char *tail,
                                                          const char *format, va_list arguments)
{
    struct error result;

    vsnprintf(result.text, sizeof result.text, format, arguments);
    if (*tail) {
        size_t used = strlen(result.text);
        size_t room = sizeof result.text - used;
        snprintf(result.text + used, room, ": %.*s", (int)room, tail);
    }
    text_make_printable(result.text);
    *error = result;
}

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
}

int error_from_errno(struct error *error, const char *format, ...)
{
    int cause = errno ? errno : EIO;
    va_list arguments;

    va_start(arguments, format);
    compose(error, strerror(cause), format, arguments);
    va_end(arguments);
    return -cause;
}

void error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(error, error->text, format, arguments);
    va_end(arguments);
}
