/* Which command lines belong to a program of their own, because they name a camera or a socket. */
#include "client/ctl/routes.h"

#include "client/cli/tool.h"
#include "common/base/numbers.h"

#include <stdbool.h>
#include <string.h>

static const struct route {
    const char *command;
    const char *prefix; /* of one of its words; NULL: always */
    enum program tool;
    bool names_command; /* the tool has several, and is told which */
} routes[] = {
    {"feed", "aravis:", PROGRAM_ARAVIS, false}, {"feed", "v4l2:", PROGRAM_V4L2, false},
    {"feed", "tcp://", PROGRAM_ZMQ, true},      {"feed", "ipc://", PROGRAM_ZMQ, true},
    {"record", "tcp://", PROGRAM_ZMQ, true},    {"record", "ipc://", PROGRAM_ZMQ, true},
    {"keygen", NULL, PROGRAM_ZMQ, true},
};

static bool applies(const struct route *route, char **words)
{
    if (strcmp(words[0], route->command) != 0)
        return false;
    while (route->prefix && *words && strncmp(*words, route->prefix, strlen(route->prefix)) != 0)
        words++;
    return *words;
}

int routes_follow(char **words, struct error *error)
{
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (applies(route, words))
            return tool_exec(route->tool, words + !route->names_command, error);
    return 0;
}
