/*
 * Reads the lines of one config file, and hands on its sections and keys.
 *
 * As distributions build it, inih cuts long lines and section names, is silent about an empty
 * section, and takes an indented key for more of the value above. So it is shown only the start of
 * each key's line, tidied, and values and section titles come from the whole line.
 */
#include "daemon/config/syntax.h"

#include "common/text/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    const struct config_listener *listener;
    const char *path;
    struct text rest;
    struct text line;
    size_t line_number;
    char origin[PATH_MAX + NUMBER_TEXT_BYTES];
    bool awaits_key; /* inih has the line, and has not called back yet */
    int result;
    struct error *error;
};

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

static int take_section(struct parser *parser)
{
    struct text line = parser->line;
    struct text inside;
    char *title;
    int result;

    if (line.end[-1] != ']')
        return error_set(parser->error, -EINVAL,
                         "'%.*s' does not end with ']'; a section's title has a line to itself",
                         TEXT_QUOTED(line));
    inside = text_trim((struct text){line.start + 1, line.end - 1});
    title = strndup(inside.start, text_length(inside));
    if (!title)
        return error_set(parser->error, -ENOMEM, "out of memory");
    result =
        parser->listener->section(parser->listener->context, title, parser->origin, parser->error);
    free(title);
    return result;
}

static int take_key(struct parser *parser, struct text name)
{
    struct text text = parser->line;
    char key[TEXT_QUOTED_BYTES + 1]; /* longer than any that is valid */
    char *value;
    int result;

    snprintf(key, sizeof key, "%.*s", TEXT_QUOTED(name));
    text_take(&text, "=:");
    text = text_trim(text);
    if (text_skip(&text, "\"")) {
        if (text_is_empty(text) || text.end[-1] != '"')
            return error_set(parser->error, -EINVAL,
                             "%s: the value starts with a quote and does not end with one", key);
        text.end--;
    }
    value = strndup(text.start, text_length(text));
    if (!value)
        return error_set(parser->error, -ENOMEM, "out of memory");
    result =
        parser->listener->key(parser->listener->context, key, value, parser->origin, parser->error);
    free(value);
    return result;
}

static int on_key(void *context, const char *section, const char *key, const char *cut_value)
{
    struct parser *parser = context;

    (void)section;
    (void)cut_value;
    parser->awaits_key = false;
    parser->result = take_key(parser, text_trim(text_of(key)));
    return parser->result == 0;
}

static char *next_key_line(char *buffer, int size, void *context)
{
    struct parser *parser = context;

    while (parser->result == 0 && !parser->awaits_key && !text_is_empty(parser->rest)) {
        parser->line = without_comment(text_trim(text_take_line(&parser->rest)));
        snprintf(parser->origin, sizeof parser->origin, "%s:%zu", parser->path,
                 ++parser->line_number);
        if (text_is_empty(parser->line))
            continue;
        if (*parser->line.start == '[') {
            parser->result = take_section(parser);
            continue;
        }
        /* Short of a full buffer, which some builds take as a line that goes on. */
        snprintf(buffer, (size_t)size, "%.*s\n",
                 (int)min_u64(text_length(parser->line), (size_t)size / 2), parser->line.start);
        parser->awaits_key = true;
        return buffer;
    }
    return NULL;
}

static int parse(struct parser *parser)
{
    if (ini_parse_stream(next_key_line, parser, on_key, parser) < 0)
        return error_set(parser->error, -ENOMEM, "out of memory");
    if (parser->awaits_key)
        parser->result = error_set(parser->error, -EINVAL,
                                   "'%.*s' is not 'key = value', a [section] or a # comment",
                                   TEXT_QUOTED(parser->line));
    if (parser->result < 0)
        error_prefix(parser->error, "%s", parser->origin);
    return parser->result;
}

int config_syntax_read(FILE *file, const char *path, const struct config_listener *listener,
                       struct error *error)
{
    struct text_file text;
    int result = text_file_read(file, LIMIT_CONFIG_BYTES, &text, error);
    struct parser parser = {.listener = listener, .path = path, .rest = text.text, .error = error};

    if (result == 0)
        result = parse(&parser);
    else
        error_prefix(error, "%s", path);
    text_file_free(&text);
    return result;
}
