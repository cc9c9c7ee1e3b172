/* Reads the lines of one config file, and hands on its sections and keys. */
#include "daemon/config/syntax.h"

#include "common/text/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A comment starts at a ';' or '#' that begins a word or follows a ']', outside quotes. */
static struct text without_comment(struct text line)
{
    bool quoted = false;

    for (const char *at = line.start; at < line.end; at++) {
        quoted ^= *at == '"';
        if (!quoted && (*at == ';' || *at == '#') &&
            (at == line.start || isspace((unsigned char)at[-1]) ||
             (*line.start == '[' && at[-1] == ']')))
            return text_trim((struct text){line.start, at});
    }
    return line;
}

static int take_section(struct text line, const struct config_listener *listener,
                        const char *origin, struct error *error)
{
    if (line.end[-1] != ']')
        return error_set(error, -EINVAL,
                         "'%.*s' does not end with ']'; a section's title has a line to itself",
                         TEXT_QUOTED(line));
    struct text inside = text_trim((struct text){line.start + 1, line.end - 1});
    char *title = strndup(inside.start, text_length(inside));

    if (!title)
        return error_set(error, -ENOMEM, "out of memory");
    int result = listener->section(listener->context, title, origin, error);

    free(title);
    return result;
}

static int take_key(struct text line, const struct config_listener *listener, const char *origin,
                    struct error *error)
{
    const char *sign = text_find(line, "=:");
    char key[TEXT_QUOTED_BYTES + 1]; /* longer than any that is valid */

    if (!sign)
        return error_set(error, -EINVAL, "'%.*s' is not 'key = value', a [section] or a # comment",
                         TEXT_QUOTED(line));
    struct text name = text_trim((struct text){line.start, sign});
    struct text text = text_trim((struct text){sign + 1, line.end});

    snprintf(key, sizeof key, "%.*s", TEXT_QUOTED(name));
    if (text_skip(&text, "\"")) {
        if (text_is_empty(text) || text.end[-1] != '"')
            return error_set(error, -EINVAL,
                             "%s: the value starts with a quote and does not end with one", key);
        text.end--;
    }
    char *value = strndup(text.start, text_length(text));

    if (!value)
        return error_set(error, -ENOMEM, "out of memory");
    int result = listener->key(listener->context, key, value, origin, error);

    free(value);
    return result;
}

int config_syntax_read(FILE *file, const char *path, const struct config_listener *listener,
                       struct error *error)
{
    struct text_file text;
    char origin[PATH_MAX + NUMBER_TEXT_BYTES];
    int result = text_file_read(file, LIMIT_CONFIG_BYTES, &text, error);
    struct text rest = text.text;

    snprintf(origin, sizeof origin, "%s", path);
    for (size_t number = 1; result == 0 && !text_is_empty(rest); number++) {
        struct text line = without_comment(text_trim(text_take_line(&rest)));

        if (text_is_empty(line))
            continue;
        snprintf(origin, sizeof origin, "%s:%zu", path, number);
        result = *line.start == '[' ? take_section(line, listener, origin, error)
                                    : take_key(line, listener, origin, error);
    }
    if (result < 0)
        error_prefix(error, "%s", origin);
    text_file_free(&text);
    return result;
}
