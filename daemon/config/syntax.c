/* Takes one line of a config file apart. */
#include "daemon/config/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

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

static int parse_title(struct text text, struct config_line *line, struct error *error)
{
    if (text.end[-1] != ']')
        return error_set(error, -EINVAL,
                         "'%.*s' does not end with ']'; a section's title has a line to itself",
                         TEXT_QUOTED(text));
    line->kind = LINE_TITLE;
    line->text = text_trim((struct text){text.start + 1, text.end - 1});
    return 0;
}

static int parse_key(struct text text, struct config_line *line, struct error *error)
{
    if (!text_find(text, "=:"))
        return error_set(error, -EINVAL, "'%.*s' is not 'key = value', a [section] or a # comment",
                         TEXT_QUOTED(text));
    struct text key = text_trim(text_take(&text, "=:"));

    line->kind = LINE_KEY;
    snprintf(line->key, sizeof line->key, "%.*s", TEXT_QUOTED(key));
    line->text = text_trim(text);
    if (!text_skip(&line->text, "\""))
        return 0;
    if (text_is_empty(line->text) || line->text.end[-1] != '"')
        return error_set(error, -EINVAL,
                         "%s: the value starts with a quote and does not end with one", line->key);
    line->text.end--;
    return 0;
}

int config_line_parse(struct text text, struct config_line *line, struct error *error)
{
    text = without_comment(text_trim(text));
    line->kind = LINE_BLANK;
    if (text_is_empty(text))
        return 0;
    return *text.start == '[' ? parse_title(text, line, error) : parse_key(text, line, error);
}
