/* Prints messages for people. */
#include "client/cli/messages.h"

#include "common/base/error.h"

#include <stdarg.h>
#include <string.h>

void print_line(FILE *file, const char *format, ...)
{
    char text[2 * ERROR_TEXT_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    fprintf(file, "%s\n", text);
}
