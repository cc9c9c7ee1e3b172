/* Finds keys by name, and says what they take. */
#include "common/settings/keys.h"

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

int key_lookup(enum section section, const char *name, const struct key **key, struct error *error)
{
    struct spelling here = {.typed = name};
    struct spelling anywhere = {.typed = name};

    *key = key_find(name);
    if (*key && key_is_in(*key, section))
        return 0;
    if (*key)
        return error_set(error, -ENOENT, "'%s' is no key of the %s section; it belongs under %s",
                         name, section_name(section), home_of(*key));
    for (size_t i = 0; i < key_count; i++) {
        spelling_offer(&anywhere, keys[i].name);
        if (key_is_in(&keys[i], section))
            spelling_offer(&here, keys[i].name);
    }
    if (anywhere.distance < here.distance && spelling_close(&anywhere))
        return error_set(
            error, -ENOENT, "unknown key '%.*s'; the nearest is '%s', which belongs under %s",
            TEXT_QUOTED_BYTES, name, anywhere.nearest, home_of(key_find(anywhere.nearest)));
    return error_set(error, -ENOENT, "unknown key '%.*s'; the nearest is '%s'", TEXT_QUOTED_BYTES,
                     name, here.nearest);
}
