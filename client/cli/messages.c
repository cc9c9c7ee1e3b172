/* Prints messages for people. */
#include "client/cli/messages.h"

#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void print_message(const char *format, ...)
{
    char text[2 * ERROR_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    fprintf(stderr, PROGRAM_NAME ": %s\n", text);
}
