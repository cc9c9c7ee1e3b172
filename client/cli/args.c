/* Reads a command line with getopt_long(), by the command's table of flags. */
#include "client/cli/args.h"

#include "client/cli/messages.h"
#include "client/cli/tool.h"
#include "common/text/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HELP_COLUMN 28
#define LIMIT_FLAG_BYTES (UINT64_C(1) << 60)
#define OPERAND 1 /* from getopt_long(), whose "-" has it keep the order of the words */

struct parser {
    const struct usage *usage;
    struct flag flags[MAX_FLAGS + 2]; /* the command's, the common one, and an empty one */
    size_t count;                     /* without the empty one */
    struct args *args;
};

static void print_help(const struct parser *parser, bool in_full)
{
    const struct usage *usage = parser->usage;

    printf("usage: " PROGRAM_NAME " %s %s%s[FLAG]...\n\n%s\n\n", usage->command,
           usage->operands ? usage->operands : "", usage->operands ? " " : "", usage->about);
    if (usage->common_settings && !in_full)
        puts(usage->common_settings);
    for (const struct flag *flag = parser->flags; flag->name; flag++) {
        if (flag->is_rare && usage->common_settings && !in_full)
            continue;
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
    if (in_full || !usage->common_settings)
        flags_print_help(usage->key_groups, stdout);
}

static int add_stream(const struct flag *flag, const char *name, struct error *error)
{
    struct stream_names *streams = flag->streams;

    if (name_check(name, error) < 0)
        return args_blame_key(flag->name, error);
    for (size_t i = 0; i < streams->count; i++)
        if (strcmp(streams->items[i], name) == 0)
            return 0;
    if (streams->count == COUNT_OF(streams->items))
        return error_set(error, -EINVAL,
                         "--%s names more than the %d streams that a daemon can have", flag->name,
                         LIMIT_STREAMS);
    streams->items[streams->count++] = name;
    return 0;
}

static int set_value(const struct flag *flag, const char *text, struct error *error)
{
    char *end = NULL;

    errno = 0;
    if (flag->text) {
        *flag->text = text;
    } else if (flag->client) {
        *flag->client = text;
        if (name_check(text, error) < 0)
            return args_blame_key(flag->name, error);
    } else if (flag->streams) {
        return add_stream(flag, text, error);
    } else if (flag->count) {
        *flag->count = strtoull(text, &end, 10);
        if (!isdigit((unsigned char)*text) || *end || errno || !*flag->count)
            return error_set(error, -EINVAL, "--%s takes a whole number from 1, not '%s'",
                             flag->name, text);
    } else if (flag->bytes) {
        *flag->bytes = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
        if (!isdigit((unsigned char)*text) || *end || errno || *flag->bytes > LIMIT_FLAG_BYTES)
            return error_set(error, -EINVAL, "--%s takes a whole number of bytes, not '%s'",
                             flag->name, text);
    } else {
        *flag->number = strtod(text, &end);
        if (*end || !isfinite(*flag->number) || *flag->number <= 0)
            return error_set(error, -EINVAL, "--%s takes a number above 0, not '%s'", flag->name,
                             text);
    }
    return 0;
}

static int refuse_unknown(const struct parser *parser, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};

    for (const struct flag *flag = parser->flags; flag->name; flag++)
        spelling_offer(&spelling, flag->name);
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
    const char *others[COUNT_OF(parser->flags)];

    for (size_t i = 0; i < COUNT_OF(others); i++)
        others[i] = parser->flags[i].name;
    int result =
        flag_set(usage->settings, usage->settings_count, name, text ? text : "", others, error);

    if (!text && result != -ENOENT)
        return error_set(error, -EINVAL, "--%s needs a value", name);
    return result < 0 ? -EINVAL : 0;
}

static int add_operand(const struct usage *usage, const char *word, struct args *args,
                       struct error *error)
{
    if (args->count == usage->max_operands)
        return error_set(error, -EINVAL, "'%s' is one word too many; usage: " PROGRAM_NAME " %s %s",
                         word, usage->command, usage->operands ? usage->operands : "");
    if (!*word)
        return error_set(error, -EINVAL, "an empty word is neither a name nor a file");
    args->operands[args->count++] = word;
    return 0;
}

/* `text` is NULL where it has no value. */
static int set_flag(const struct parser *parser, const struct flag *flag, const char *text,
                    struct error *error)
{
    if (flag->on) {
        *flag->on = true;
        if (text && flag->value)
            return add_operand(parser->usage, text, parser->args, error);
        return text ? error_set(error, -EINVAL, "--%s takes no value", flag->name) : 0;
    }
    if (!text || !*text)
        return error_set(error, -EINVAL, "--%s needs a value: --%s %s", flag->name, flag->name,
                         flag->value);
    return set_value(flag, text, error);
}

static int read_words(const struct parser *parser, int argc, char **argv, struct error *error)
{
    const struct usage *usage = parser->usage;
    struct option options[COUNT_OF(parser->flags) + 1] = {0};
    char typed[NAME_BYTES];
    int result = 0;

    for (size_t i = 0; i < parser->count; i++)
        options[i] =
            (struct option){parser->flags[i].name,
                            parser->flags[i].on ? optional_argument : required_argument, NULL, 0};
    /* The last is the name as typed, so a setting has its entry and nothing is an abbreviation. */
    options[parser->count] = (struct option){typed, required_argument, NULL, 0};

    while (result == 0 && optind < argc && strcmp(argv[optind], "--") != 0) {
        const char *word = argv[optind];
        const char *name = word + strnlen(word, 2);
        const struct flag *flag = parser->flags;

        snprintf(typed, sizeof typed, "%.*s", (int)strcspn(name, "="), name);
        int found = getopt_long(argc, argv, "-:", options, NULL);
        /* A word that begins with two dashes is the next flag, and not this one's value. */
        const char *text =
            optarg && optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0 ? NULL : optarg;

        while (flag->name && strcmp(flag->name, typed) != 0)
            flag++;
        if (found == OPERAND)
            result = add_operand(usage, word, parser->args, error);
        else if (word[1] != '-')
            result = error_set(error, -EINVAL,
                               "flags begin with two dashes; for a file named %s, write ./%s", word,
                               word);
        else if (flag->name)
            result = set_flag(parser, flag, text, error);
        else
            result = usage->settings ? set_key(parser, typed, text, error)
                                     : refuse_unknown(parser, typed, error);
    }
    for (int i = optind + 1; result == 0 && i < argc; i++)
        result = add_operand(usage, argv[i], parser->args, error);
    return result;
}

enum args_question args_question(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return ASKS_HELP;
        if (strcmp(*words, "--help-all") == 0)
            return ASKS_ALL_HELP;
        if (strcmp(*words, "--version") == 0)
            return ASKS_VERSION;
    }
    return ASKS_NOTHING;
}

struct args args_parse(const struct usage *usage, char **words)
{
    struct args args = {0};
    struct parser parser = {.usage = usage, .args = &args};
    enum args_question question = args_question(words);
    struct error error;
    int argc = 1;

    for (; parser.count < MAX_FLAGS && usage->flags[parser.count].name; parser.count++)
        parser.flags[parser.count] = usage->flags[parser.count];
    parser.flags[parser.count++] = (struct flag){
        "runtime-dir", "DIR", "the daemon's sockets ($SIGPIPE_RUNTIME_DIR, else /run/sigpiped)",
        .text = &args.runtime_dir};
    if (question == ASKS_VERSION)
        puts(VERSION_LINE);
    else if (question)
        print_help(&parser, question == ASKS_ALL_HELP);
    if (question)
        exit(tool_exit_status(0, &error));
    while (words[argc - 1])
        argc++;
    static const char **volatile operands; /* so that they are never a leak */

    args.operands = operands = calloc((size_t)argc + MAX_OPERANDS, sizeof *operands);
    int result = operands ? read_words(&parser, argc, words - 1, &error)
                          : error_set(&error, -ENOMEM, "out of memory");

    if (result == 0 && args.count < usage->min_operands)
        result = error_set(&error, -EINVAL, "usage: " PROGRAM_NAME " %s %s [FLAG]...; see --help",
                           usage->command, usage->operands);
    if (result < 0)
        exit(tool_exit_status(result, &error));
    return args;
}

int args_blame_key(const char *key, struct error *error)
{
    char flag[NAME_BYTES];

    if (key)
        error_prefix(error, "--%s", flag_of_key(key, flag));
    return -EINVAL;
}
