/* Says what a key takes. */
#include "common/keys/key.h"

#include <errno.h>
#include <string.h>

const struct choice *choice_find(const struct key *key, struct text name)
{
    for (const struct choice *choice = key->choices; choice && choice->name; choice++)
        if (text_is(name, choice->name))
            return choice;
    return NULL;
}

static void print_choice(const struct choice *choice, FILE *file)
{
    if (choice->argument == ARGUMENT_NONE)
        fputs(choice->name, file);
    else if (choice->is_bare || strcmp(choice->name, CHOICE_TABLE) == 0)
        fputs(choice->placeholder, file);
    else
        fprintf(file, "%s:%s", choice->name, choice->placeholder);
}

void key_print_syntax(const struct key *key, const char *between, FILE *file)
{
    if (!key->choices) {
        fputs(key->placeholder, file);
        if (key_has_word(key))
            fprintf(file, "%s%s", between, key->blank);
        return;
    }
    for (const struct choice *choice = key->choices; choice->name; choice++) {
        if (choice != key->choices)
            fputs(between, file);
        print_choice(choice, file);
    }
}

int name_check(const char *name, struct error *error)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789_-.";
    size_t length = strnlen(name, NAME_BYTES);

    if (length > 0 && length < NAME_BYTES && strspn(name, allowed) == length)
        return 0;
    return error_set(error, -EINVAL,
                     "'%.*s' cannot be a name: use 1 to %d letters, digits, '_', '-' and '.'",
                     NAME_BYTES, name, NAME_BYTES - 1);
}
