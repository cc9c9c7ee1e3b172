/* The commands that tell how the daemon does: status, health and metrics. */
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/cli/tool.h"
#include "client/ctl/commands.h"
#include "client/ctl/status_table.h"
#include "client/flow/metrics/metrics.h"

#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"

struct view {
    bool json;
    bool watch;
};

static int show(const char *runtime_dir, struct view view, struct error *error)
{
    json_t *status = NULL;
    int result = control_ask(runtime_dir, "status", NULL, &status, error);

    if (view.watch && !view.json && isatty(STDOUT_FILENO) && result != -EINTR)
        fputs(CLEAR_SCREEN, stdout);
    if (result < 0)
        return result;
    if (view.json)
        json_dumpf(status, stdout,
                   JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12) | JSON_INDENT(view.watch ? 0 : 2));
    else
        status_print(status);
    if (view.json || view.watch)
        putchar('\n');
    json_decref(status);
    return 0;
}

/* Once a daemon has answered, its absence is shown and waited out: it may be restarting. */
static int watch(const char *runtime_dir, struct view view, struct error *error)
{
    int result = stop_install(error);

    if (result == 0)
        result = show(runtime_dir, view, error);
    if (result < 0)
        return stop_requested() ? 0 : result;
    while (!stop_requested()) {
        if (fflush(stdout) != 0)
            return errno == EPIPE ? 0 : error_from_errno(error, "cannot write standard output");
        if (result < 0)
            print_message("%s", error->text);
        stop_sleep_until(clock_now_ns() + NS_PER_S);
        result = show(runtime_dir, view, error);
    }
    return 0;
}

int command_status(char **words, struct error *error)
{
    struct view view = {0};
    const struct usage usage = {
        .command = "status",
        .about = "Shows the daemon's engines, streams and clients: rates, latency, losses by "
                 "cause, and who\nholds a stream back.",
        .flags = {{"json", NULL, "print JSON; with --watch, one object a line", .on = &view.json},
                  {"watch", NULL, "print it every second, until Ctrl-C", .on = &view.watch}},
    };
    struct args args = args_parse(&usage, words);

    return view.watch ? watch(args.runtime_dir, view, error) : show(args.runtime_dir, view, error);
}

static int judge(const json_t *health, struct error *error)
{
    char causes[ERROR_TEXT_BYTES / 2] = "";

    if (json_is_true(json_object_get(health, "healthy"))) {
        puts("healthy");
        return 0;
    }
    FOR_EACH_ITEM (problem, health, "problems") {
        const char *cause = member_text(problem, "cause");
        size_t used = strlen(causes);

        print_line(stdout, "%s: %s", cause, member_text(problem, "message"));
        if (!strstr(causes, cause))
            snprintf(causes + used, sizeof causes - used, "%s%s", used ? ", " : "", cause);
    }
    return error_set(error, -EIO, "the daemon is not healthy: %s", causes);
}

int command_health(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "health",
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

int command_metrics(char **words, struct error *error)
{
    struct metrics metrics;

    metrics_parse(words, &metrics);
    if (metrics.listen)
        return tool_exec(PROGRAM_METRICS, words, error);
    int result = metrics_open(&metrics, error);

    if (result == 0)
        result = metrics_print(&metrics, stdout, error);
    metrics_close(&metrics);
    return result;
}
