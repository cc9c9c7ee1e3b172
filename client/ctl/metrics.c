/* The command `metrics`: prints them, or hands over to the program that serves them. */
#include "client/cli/prometheus.h"
#include "client/cli/tool.h"
#include "client/ctl/commands.h"

int command_metrics(char **words, struct error *error)
{
    const char *listen = NULL;
    struct args args = metrics_parse(words, &listen);

    return listen ? tool_exec(PROGRAM_METRICS, words, error)
                  : metrics_print(args.runtime_dir, stdout, error);
}
