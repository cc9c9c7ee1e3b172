/* The command `view`, which is all in a program of its own. */
#include "client/cli/tool.h"
#include "client/ctl/commands.h"

int command_view(char **words, struct error *error)
{
    return tool_exec(PROGRAM_VIEW, words, error);
}
