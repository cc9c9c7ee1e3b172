/* Reads choices, and methods: a choice with its numbers, or the path of a table. */
#include "common/keys/method.h"

#include "common/base/numbers.h"
#include "common/keys/list.h"
#include "common/keys/number.h"
#include "common/keys/synonyms.h"
#include "common/tables/table_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_COEFFICIENTS 64
#define MOST_SPANS 4096
#define SYNTAX_BYTES 256

/* It names no nearest choice: one letter apart, as gpu and cpu are, lies another meaning. */
static int unknown_choice(const struct key *key, struct text text, struct error *error)
{
    char syntax[SYNTAX_BYTES] = "";
    FILE *file = fmemopen(syntax, sizeof syntax, "w");

    if (!file)
        return error_set(error, -ENOMEM, "out of memory");
    key_print_syntax(key, ", ", file);
    fclose(file);
    return error_set(error, -EINVAL, "'%.*s' is %s. The choices are %s", TEXT_QUOTED(text),
                     choice_find(key, text_of(CHOICE_TABLE)) ? "neither a choice nor a file"
                                                             : "not a choice",
                     syntax);
}

int value_parse_choice(const struct key *key, struct text text, uint32_t *choice,
                       struct error *error)
{
    const struct choice *found = synonym_choice(key, text);

    if (!found)
        return unknown_choice(key, text, error);
    *choice = (uint32_t)(found - key->choices);
    return 0;
}

int value_check_table(const struct choice *choice, const struct table *table, struct error *error)
{
    if (table->count == 0 || table->count > LIMIT_TABLE_ENTRIES)
        return error_set(error, -EINVAL, "the table has %zu entries; the limits are 1 and %u",
                         table->count, LIMIT_TABLE_ENTRIES);
    if (table->rows && !choice->has_rows)
        return error_set(error, -EINVAL, "the table has %zu rows, and this step takes one",
                         table->rows);
    if (table->is_complex && choice->argument != ARGUMENT_COMPLEX_TABLE)
        return error_set(error, -EINVAL, "the table is complex, and this step takes real numbers");
    for (size_t i = 0; i < table_doubles(table); i++)
        if (!(table->values[i] >= choice->low && table->values[i] <= choice->high))
            return error_set(
                error, -EINVAL, "entry %zu of the table (from 0) is %g; the limits are %g and %g",
                table->is_complex ? i / 2 : i, table->values[i], choice->low, choice->high);
    return 0;
}

static int join_path(const char *directory, struct text name, char path[PATH_MAX],
                     struct error *error)
{
    bool as_typed = *name.start == '/' || strcmp(directory, ".") == 0;
    int length = (int)min_u64(text_length(name), PATH_MAX);

    if (snprintf(path, PATH_MAX, "%s%s%.*s", as_typed ? "" : directory, as_typed ? "" : "/", length,
                 name.start) >= PATH_MAX)
        return error_set(error, -EINVAL, "the path '%.*s...' is too long", TEXT_QUOTED(name));
    return 0;
}

static int load_table(const struct choice *choice, struct text name, const char *directory,
                      struct method *method, struct error *error)
{
    char path[PATH_MAX];
    struct stat status;
    int result;

    if (text_is(name, UNNAMED_TABLE))
        return error_set(error, -EINVAL, "put the path of the table's file in place of %s",
                         UNNAMED_TABLE);
    if (!directory)
        return error_set(error, -EINVAL,
                         "no file is opened here, so give the values of '%.*s' instead",
                         TEXT_QUOTED(name));
    result = join_path(directory, name, path, error);
    if (result == 0)
        result = table_load(path,
                            (choice->has_no_set_length ? TABLE_ANY_LENGTH : 0) |
                                (choice->has_rows ? TABLE_ROWS : 0),
                            &method->numbers, error);
    if (result == 0)
        result = value_check_table(choice, &method->numbers, error);
    if (result == 0 && stat(path, &status) == 0) {
        method->device = status.st_dev;
        method->inode = status.st_ino;
    }
    /* To callers, -ENOENT means an unknown key. */
    return result == -ENOENT ? -EINVAL : result;
}

static int parse_argument(const struct choice *choice, struct text text, const char *directory,
                          struct method *method, struct error *error)
{
    double number;

    if (choice->argument == ARGUMENT_NONE && text_is_empty(text))
        return 0;
    if (choice->argument == ARGUMENT_NONE)
        return error_set(error, -EINVAL, "'%s' takes nothing after it", choice->name);
    if (text_is_empty(text))
        return error_set(error, -EINVAL, "'%s' needs more: write %s:%s", choice->name, choice->name,
                         choice->placeholder);
    if (choice_takes_table(choice))
        return load_table(choice, text, directory, method, error);
    if (choice->argument == ARGUMENT_SPANS)
        return value_parse_spans(text, choice->low, choice->high, MOST_SPANS, &method->numbers,
                                 error);
    if (choice->argument != ARGUMENT_REALS &&
        value_parse_number(text, choice->argument == ARGUMENT_COUNT, choice->low, choice->high,
                           &number, error) < 0)
        return -EINVAL;
    return value_parse_reals(text, choice->low, choice->high, MOST_COEFFICIENTS, &method->numbers,
                             error);
}

/* Tells "dark.npy", which may be missing, from "hannn" and "kasier:8.6", which are slips. */
static bool names_a_file(struct text text, const char *directory)
{
    const char *mark = text_find(text, "./:");
    char path[PATH_MAX];
    struct error ignored;

    if (mark && *mark != ':')
        return true;
    return directory && join_path(directory, text, path, &ignored) == 0 && access(path, F_OK) == 0;
}

/* NULL unless the text starts as a number does, and the key takes bare numbers. */
static const struct choice *bare_choice(const struct key *key, struct text text)
{
    for (const struct choice *choice = key->choices; choice->name; choice++)
        if (choice->is_bare && text_find(text, "0123456789+-.") == text.start)
            return choice;
    return NULL;
}

int value_parse_method(const struct key *key, struct text text, const char *directory,
                       struct method *method, struct error *error)
{
    struct text argument = text;
    struct text name = text_trim(text_take(&argument, ":"));
    const struct choice *choice = choice_find(key, name);

    if (!choice && (choice = bare_choice(key, text)))
        argument = text;
    /* A file that is named like a synonym is the user's table. */
    if (!choice && names_a_file(text, directory)) {
        choice = choice_find(key, text_of(CHOICE_TABLE));
        argument = text;
    }
    if (!choice)
        choice = synonym_choice(key, name);
    if (!choice)
        return unknown_choice(key, text, error);
    method->kind = (uint32_t)(choice - key->choices);
    return parse_argument(choice, text_trim(argument), directory, method, error);
}
