/* Parses command lines. */
#include "client/cli/args.h"

#include "client/cli/messages.h"
#include "common/text/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HELP_COLUMN 28

struct parser {
    const struct usage *usage;
    struct option options[MAX_OPTIONS + 2]; /* the command's, the common one, and an empty one */
    char **rest;
};

void args_print_version(void)
{
    puts(PROGRAM_NAME " " SIGPIPE_VERSION);
}

static void print_help(const struct parser *parser)
{
    const struct usage *usage = parser->usage;

    printf("usage: " PROGRAM_NAME " %s %s%s[FLAG]...\n\n%s\n\n", usage->command, usage->operands,
           *usage->operands ? " " : "", usage->about);
    for (const struct option *option = parser->options; option->name; option++) {
        int width = printf("  --%s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
    if (usage->key_groups)
        flags_print_help(usage->key_groups, stdout);
}

static int set_option(const struct option *option, const char *text, struct error *error)
{
    char *end = NULL;

    errno = 0;
    if (option->text) {
        *option->text = text;
    } else if (option->count) {
        *option->count = strtoull(text, &end, 10);
        if (!isdigit((unsigned char)*text) || *end || errno || !*option->count)
            return error_set(error, -EINVAL, "--%s takes a whole number from 1, not '%s'",
                             option->name, text);
    } else {
        *option->number = strtod(text, &end);
        if (*end || !isfinite(*option->number) || *option->number <= 0)
            return error_set(error, -EINVAL, "--%s takes a number above 0, not '%s'", option->name,
                             text);
    }
    return 0;
}

static int refuse_unknown(const struct parser *parser, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};

    for (const struct option *option = parser->options; option->name; option++)
        spelling_offer(&spelling, option->name);
    if (!spelling_close(&spelling))
        return error_set(error, -EINVAL, "%s has no flag --%s; see " PROGRAM_NAME " %s --help",
                         parser->usage->command, name, parser->usage->command);
    return error_set(error, -EINVAL, "%s has no flag --%s; did you mean --%s?",
                     parser->usage->command, name, spelling.nearest);
}

static int set_key(const struct parser *parser, const char *name, const char *text,
                   struct error *error)
{
    const struct usage *usage = parser->usage;
    const char *others[COUNT_OF(parser->options)];

    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = parser->options[i].name;
    int result =
        flag_set(usage->settings, usage->settings_count, name, text ? text : "", others, error);

    if (!text && result != -ENOENT)
        return error_set(error, -EINVAL, "--%s needs a value", name);
    return result < 0 ? -EINVAL : 0;
}

static const char *take_value(struct parser *parser, const char *attached)
{
    if (attached)
        return attached;
    if (!*parser->rest || strncmp(*parser->rest, "--", 2) == 0)
        return NULL;
    return *parser->rest++;
}

static int add_operand(const struct usage *usage, const char *word, struct args *args,
                       struct error *error)
{
    if (args->count == usage->max_operands)
        return error_set(error, -EINVAL, "'%s' is one word too many; usage: " PROGRAM_NAME " %s %s",
                         word, usage->command, usage->operands);
    if (!*word)
        return error_set(error, -EINVAL, "an empty word is neither a name nor a file");
    args->operands[args->count++] = word;
    return 0;
}

static int parse_flag(struct parser *parser, const char *flag, struct args *args,
                      struct error *error)
{
    size_t length = strcspn(flag, "=");
    const char *attached = flag[length] ? flag + length + 1 : NULL;
    const struct option *option = parser->options;
    char name[NAME_BYTES];

    snprintf(name, sizeof name, "%.*s", (int)length, flag);
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    if (!option->name)
        return parser->usage->settings ? set_key(parser, name, take_value(parser, attached), error)
                                       : refuse_unknown(parser, name, error);
    if (option->on) {
        *option->on = true;
        if (attached && option->value)
            return add_operand(parser->usage, attached, args, error);
        return attached ? error_set(error, -EINVAL, "--%s takes no value", name) : 0;
    }
    const char *text = take_value(parser, attached);

    if (!text || !*text)
        return error_set(error, -EINVAL, "--%s needs a value: --%s %s", name, name, option->value);
    return set_option(option, text, error);
}

static bool answer(const struct parser *parser)
{
    for (char **word = parser->rest; *word && strcmp(*word, "--") != 0; word++) {
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            print_help(parser);
            return true;
        }
        if (strcmp(*word, "--version") == 0) {
            args_print_version();
            return true;
        }
    }
    return false;
}

int args_parse(const struct usage *usage, char **words, struct args *args, struct error *error)
{
    struct parser parser = {.usage = usage, .rest = words};
    bool flags_ended = false;
    size_t count = 0;
    int result = 0;

    *args = (struct args){0};
    for (; count < MAX_OPTIONS && usage->options[count].name; count++)
        parser.options[count] = usage->options[count];
    parser.options[count] = (struct option){
        "runtime-dir", "DIR", "the daemon's sockets ($SIGPIPE_RUNTIME_DIR, else /run/sigpiped)",
        .text = &args->runtime_dir};
    if (answer(&parser))
        return ARGS_ANSWERED;

    while (result == 0 && *parser.rest) {
        const char *word = *parser.rest++;

        if (flags_ended || word[0] != '-' || !word[1])
            result = add_operand(usage, word, args, error);
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (word[1] == '-')
            result = parse_flag(&parser, word + 2, args, error);
        else
            result = error_set(error, -EINVAL,
                               "flags begin with two dashes; for a file named %s, "
                               "write ./%s",
                               word, word);
    }
    if (result == 0 && args->count < usage->min_operands)
        return error_set(error, -EINVAL, "usage: " PROGRAM_NAME " %s %s [FLAG]...; see --help",
                         usage->command, usage->operands);
    return result;
}

int args_blame_key(const char *key, struct error *error)
{
    char flag[NAME_BYTES];

    if (key) {
        snprintf(flag, sizeof flag, "%s", key);
        for (char *letter = flag; (letter = strchr(letter, '_'));)
            *letter = '-';
        error_prefix(error, "--%s", flag);
    }
    return -EINVAL;
}
