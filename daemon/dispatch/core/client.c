/* Notes why a client has to be dropped. */
#include "daemon/dispatch/core/client.h"

#include <stdarg.h>
#include <stdio.h>

void client_fault(struct client *client, const char *format, ...)
{
    va_list arguments;

    if (client->fault[0])
        return;
    va_start(arguments, format);
    vsnprintf(client->fault, sizeof client->fault, format, arguments);
    va_end(arguments);
}
