/* Finds keys by name, and says what they take. */
#include "common/settings/keys.h"

#include "common/keys/synonyms.h"
#include "common/text/spelling.h"
#include "common/text/text.h"

#include <errno.h>
#include <string.h>

const char *key_group_title(enum key_group group)
{
    switch (group) {
    case KEYS_DAEMON:
        return "The daemon";
    case KEYS_FRAME:
        return "The input's frames";
    case KEYS_DECODE:
        return "Decoding";
    case KEYS_CHAIN:
        return "The chain";
    default:
        return "Streams";
    }
}

const struct key *key_find(const char *name)
{
    for (size_t i = 0; i < key_count; i++)
        if (strcmp(keys[i].name, name) == 0)
            return &keys[i];
    return NULL;
}

static const char *home_of(const struct key *key)
{
    if (key_is_in(key, SECTION_DAEMON))
        return "[daemon]";
    if (!key_is_in(key, SECTION_PIPELINE))
        return "[input NAME]";
    return key_is_in(key, SECTION_INPUT) ? "[input NAME] or [pipeline NAME]" : "[pipeline NAME]";
}

static int unknown_key(enum section section, const char *name, struct error *error)
{
    const struct foreign_key *foreign = synonym_key(name);
    struct spelling spelling = {.typed = name, .slips_only = true};

    /* Of two that are as near, the first offered wins. */
    for (size_t i = 0; i < key_count; i++)
        if (key_is_in(&keys[i], section))
            spelling_offer(&spelling, keys[i].name);
    for (size_t i = 0; i < key_count; i++)
        spelling_offer(&spelling, keys[i].name);
    const char *nearest = foreign ? foreign->key : spelling_close(&spelling);

    if (!nearest)
        return error_set(error, -ENOENT, "unknown key '%.*s'; `man sigpiped.conf` lists the keys",
                         TEXT_QUOTED_BYTES, name);
    const struct key *meant = key_find(nearest);

    if (foreign)
        error_format(error, "unknown key '%.*s'; use '%s', %s", TEXT_QUOTED_BYTES, name,
                     meant->name, foreign->meaning);
    else
        error_format(error, "unknown key '%.*s'; the nearest is '%s'", TEXT_QUOTED_BYTES, name,
                     meant->name);
    if (!key_is_in(meant, section) && foreign)
        error_format(error, "%s. '%s' belongs under %s", error->text, meant->name, home_of(meant));
    else if (!key_is_in(meant, section))
        error_format(error, "%s, which belongs under %s", error->text, home_of(meant));
    return -ENOENT;
}

int key_lookup(enum section section, const char *name, const struct key **key, struct error *error)
{
    *key = key_find(name);
    if (!*key)
        return unknown_key(section, name, error);
    if (key_is_in(*key, section))
        return 0;
    return error_set(error, -ENOENT, "'%s' is no key of the %s section; it belongs under %s", name,
                     section_name(section), home_of(*key));
}
