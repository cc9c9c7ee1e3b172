/* The settings as flags of a command, and their help. */
#include "common/settings/flags.h"

#include "common/keys/synonyms.h"
#include "common/settings/keys.h"
#include "common/text/spelling.h"
#include "common/text/text.h"

#include <errno.h>
#include <string.h>

#define HELP_COLUMNS 80
#define HELP_INDENT 8
#define HELP_BYTES 512

static const char *respell(const char *word, char from, char to, char buffer[NAME_BYTES])
{
    snprintf(buffer, NAME_BYTES, "%s", word);
    for (char *at = strchr(buffer, from); at; at = strchr(at, from))
        *at = to;
    return buffer;
}

const char *flag_of_key(const char *key, char buffer[NAME_BYTES])
{
    return respell(key, '_', '-', buffer);
}

const char *flag_name(unsigned groups, size_t index, char buffer[NAME_BYTES])
{
    for (const struct key *key = keys; key < keys + key_count; key++)
        if ((key->group & groups) && index-- == 0)
            return flag_of_key(key->name, buffer);
    return NULL;
}

static int unknown_flag(unsigned sections, const char *flag, const char *const *others,
                        struct error *error)
{
    const struct foreign_key *foreign = synonym_key(flag);
    struct spelling spelling = {.typed = flag, .slips_only = true};
    char nearest[NAME_BYTES];

    if (foreign && (key_find(foreign->key)->sections & sections))
        return error_set(error, -ENOENT, "unknown flag '--%.*s'; use '--%s', %s", TEXT_QUOTED_BYTES,
                         flag, flag_of_key(foreign->key, nearest), foreign->meaning);
    for (const struct key *key = keys; key < keys + key_count; key++)
        if (key->sections & sections)
            spelling_offer(&spelling, key->name);
    for (; others && *others; others++)
        spelling_offer(&spelling, *others);
    if (foreign || !spelling_close(&spelling))
        return error_set(error, -ENOENT, "unknown flag '--%.*s'; --help lists the flags",
                         TEXT_QUOTED_BYTES, flag);
    return error_set(error, -ENOENT, "unknown flag '--%.*s'; the nearest is '--%s'",
                     TEXT_QUOTED_BYTES, flag, flag_of_key(spelling.nearest, nearest));
}

int flag_set(struct settings *const *targets, size_t count, const char *flag, const char *text,
             const char *const *others, struct error *error)
{
    char name[NAME_BYTES];
    const struct key *key = key_find(respell(flag, '-', '_', name));
    unsigned sections = 0;
    int result = 0;

    for (size_t i = 0; i < count; i++)
        sections |= 1U << targets[i]->section;
    if (!key || !(key->sections & sections))
        return unknown_flag(sections, flag, others, error);
    for (size_t i = 0; result == 0 && i < count; i++)
        if (key_is_in(key, targets[i]->section))
            result = settings_set(targets[i], name, text, ".", error);
    return result;
}

static void print_wrapped(struct text rest, FILE *file)
{
    size_t column = HELP_COLUMNS;

    while (!text_is_empty(rest)) {
        struct text word = text_take(&rest, " ");

        if (column + 1 + text_length(word) > HELP_COLUMNS) {
            fprintf(file, "\n%*s", HELP_INDENT - 1, "");
            column = HELP_INDENT - 1;
        }
        fprintf(file, " %.*s", (int)text_length(word), word.start);
        column += 1 + text_length(word);
    }
    fputc('\n', file);
}

static void print_flag(const struct key *key, FILE *file)
{
    char flag[NAME_BYTES];
    char help[HELP_BYTES];

    fprintf(file, "  --%s ", flag_of_key(key->name, flag));
    key_print_syntax(key, "|", file);
    if (key->preset)
        snprintf(help, sizeof help, "%s. Default: %s.", key->help, key->preset);
    else
        snprintf(help, sizeof help, "%s.", key->help);
    print_wrapped(text_of(help), file);
}

void flags_print_help(unsigned groups, FILE *file)
{
    unsigned titled = 0;

    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (!(key->group & groups))
            continue;
        if (!(key->group & titled))
            fprintf(file, "\n%s:\n", key_group_title(key->group));
        titled |= key->group;
        print_flag(key, file);
    }
}
