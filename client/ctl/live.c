/* The commands that read and change a running daemon: get, set, add, remove and reload. */
#include "client/cli/args.h"
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/section.h"
#include "client/ctl/commands.h"

#include <errno.h>
#include <string.h>

#define LASTS " It lasts until the next reload or restart."

int command_get(char **words, struct error *error)
{
    bool json = false;
    const struct usage usage = {
        .command = "get",
        .operands = "NAME",
        .about = "Prints the settings that a stream has now, as a config section.",
        .min_operands = 1,
        .max_operands = 1,
        .flags = {{.name = "json", .help = "with its tables, shape and axis", .on = &json}},
    };
    json_t *description = NULL;
    struct args args = args_parse(&usage, words);
    int result = control_describe(args.runtime_dir, args.operands[0], &description, error);

    if (result == 0 && json) {
        json_dumpf(description, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (result == 0) {
        result = section_print(description, true, stdout, error);
    }
    json_decref(description);
    return result;
}

/* Sends KEY=VALUE words for the stream `name`, and says what came of them. */
static int send_settings(const struct args *args, const char *method, const char *kind, size_t name,
                         struct error *error)
{
    json_t *settings;
    json_t *answer = NULL;
    int result = section_parse_words(kind, args->operands + name + 1, args->count - name - 1,
                                     &settings, error);

    if (result == 0)
        result = control_change(args->runtime_dir, method,
                                json_pack("{ss ss so}", "kind", kind, "name", args->operands[name],
                                          "settings", settings),
                                &answer, error);
    if (result == 0 && strcmp(kind, section_name(SECTION_PIPELINE)) == 0)
        printf(
            "%s is at generation %ju\n", args->operands[name],
            (uintmax_t)member_count(json_object_get(answer, "generations"), args->operands[name]));
    json_decref(answer);
    return result;
}

int command_set(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "set",
        .operands = "NAME KEY=VALUE...",
        .about = "Changes a stream's settings between two frames: all of them, or none. KEY= goes "
                 "back to the default." LASTS,
        .min_operands = 2,
        .max_operands = MAX_OPERANDS,
    };
    json_t *description = NULL;
    struct args args = args_parse(&usage, words);
    int result = control_describe(args.runtime_dir, args.operands[0], &description, error);

    if (result == 0)
        result = send_settings(&args, "set", member_text(description, "kind"), 0, error);
    json_decref(description);
    return result;
}

static bool names_an_input(const struct args *args)
{
    for (size_t i = 1; i < args->count; i++)
        if (strncmp(args->operands[i], "input=", strlen("input=")) == 0)
            return true;
    return false;
}

int command_add(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "add",
        .operands = "[input|pipeline] NAME KEY=VALUE...",
        .about = "Adds a stream: a pipeline if it is given input=NAME, else an input." LASTS,
        .min_operands = 2,
        .max_operands = MAX_OPERANDS,
    };
    struct args args = args_parse(&usage, words);
    bool kind_given = !strchr(args.operands[1], '=');
    const char *kind = kind_given
                           ? args.operands[0]
                           : section_name(names_an_input(&args) ? SECTION_PIPELINE : SECTION_INPUT);

    if (strcmp(kind, section_name(SECTION_INPUT)) != 0 &&
        strcmp(kind, section_name(SECTION_PIPELINE)) != 0)
        return error_set(error, -EINVAL, "a stream is an input or a pipeline, not '%s'", kind);
    if (name_check(args.operands[kind_given], error) < 0)
        return -EINVAL;
    return send_settings(&args, "add", kind, kind_given, error);
}

int command_remove(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "remove",
        .operands = "NAME...",
        .about = "Removes streams, once the frames that they have are delivered." LASTS,
        .min_operands = 1,
        .max_operands = LIMIT_STREAMS,
    };
    struct args args = args_parse(&usage, words);

    for (size_t i = 0; i < args.count; i++)
        if (name_check(args.operands[i], error) < 0)
            return -EINVAL;
    json_t *names = json_array();

    for (size_t i = 0; i < args.count; i++)
        json_array_append_new(names, json_string(args.operands[i]));
    return control_change(args.runtime_dir, "remove", json_pack("{so}", "names", names), NULL,
                          error);
}

int command_reload(char **words, struct error *error)
{
    const struct usage usage = {
        .command = "reload",
        .about = "Has the daemon read its config files again, and waits until they are in force. "
                 "If anything is wrong, nothing changes.",
    };
    struct args args = args_parse(&usage, words);

    return control_change(args.runtime_dir, "reload", NULL, NULL, error);
}
