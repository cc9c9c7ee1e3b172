/* The command `health`: the daemon's own verdict, as an exit status. */
#include "client/cli/args.h"
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/ctl/commands.h"

#include <errno.h>
#include <string.h>

static int judge(const json_t *health, struct error *error)
{
    const json_t *problems = json_object_get(health, "problems");
    char causes[ERROR_TEXT_BYTES / 2] = "";
    const json_t *problem;
    size_t i;

    if (json_is_true(json_object_get(health, "healthy"))) {
        puts("healthy");
        return 0;
    }
    json_array_foreach (problems, i, problem) {
        const char *cause = member_text(problem, "cause");
        size_t used = strlen(causes);
        struct error line;

        error_format(&line, "%s: %s", cause, member_text(problem, "message"));
        puts(line.text);
        if (!strstr(causes, cause))
            snprintf(causes + used, sizeof causes - used, "%s%s", used ? ", " : "", cause);
    }
    return error_set(error, -EIO, "the daemon is not healthy: %s", causes);
}

int command_health(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "health",
        .operands = "",
        .about = "Exits 0 if all is well. Otherwise prints a line for each problem, and exits 1.",
    };
    json_t *health = NULL;
    struct args args = args_parse(&usage, words);
    int result = control_ask(args.runtime_dir, "health", NULL, &health, error);

    if (result == 0)
        result = judge(health, error);
    json_decref(health);
    return result;
}
