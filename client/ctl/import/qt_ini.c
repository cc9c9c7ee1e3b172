/* Reads an INI file as Qt's QSettings writes it. */
#include "client/ctl/import/qt_ini.h"

#include "common/base/limits.h"
#include "common/text/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_BYTES MIB
#define UNIT_DIGITS 4 /* of a UTF-16 code unit, in hexadecimal */

/* Takes `least` to `most` hexadecimal digits, or nothing. */
static bool take_hex(struct text *text, size_t least, size_t most, unsigned *code)
{
    char digits[UNIT_DIGITS + 1] = "";
    size_t count = 0;

    for (;
         count < most && count < text_length(*text) && isxdigit((unsigned char)text->start[count]);
         count++)
        digits[count] = text->start[count];
    *code = (unsigned)strtoul(digits, NULL, 16);
    if (count < least || *code == 0)
        return false;
    text->start += count;
    return true;
}

/* It takes no more bytes than its escape did. */
static char *put_utf8(char *to, unsigned code)
{
    if (code >= 0x800)
        *to++ = (char)(0xe0 | code >> 12);
    if (code >= 0x80)
        *to++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    return to;
}

/* Names escape with %20 or %U20AC. */
static char *decode_name(struct text text)
{
    char *name = calloc(text_length(text) + 1, 1);

    for (char *to = name; name && !text_is_empty(text);) {
        struct text rest = text;
        unsigned code;

        if (text_skip(&rest, "%U") ? take_hex(&rest, UNIT_DIGITS, UNIT_DIGITS, &code)
                                   : text_skip(&rest, "%") && take_hex(&rest, 2, 2, &code)) {
            to = put_utf8(to, code);
            text = rest;
        } else {
            *to++ = *text.start++;
        }
    }
    return name;
}

/* Values have quotes, escapes such as \xe4, and comments. Other backslashes may be a path's. */
static char *decode_value(struct text text)
{
    char *value = calloc(text_length(text) + 1, 1);
    char *to = value;
    char *end = value; /* past the last character that is no loose space */
    bool quoted = false;

    while (value && !text_is_empty(text) && (quoted || *text.start != ';')) {
        struct text rest = text;
        unsigned code;

        if (text_skip(&text, "\"")) {
            quoted = !quoted;
        } else if (text_skip(&rest, "\\x") && take_hex(&rest, 1, UNIT_DIGITS, &code)) {
            end = to = put_utf8(to, code);
            text = rest;
        } else if (text_skip(&text, "\\\\") || text_skip(&text, "\\\"")) {
            *to++ = text.start[-1];
            end = to;
        } else {
            *to++ = *text.start++;
            end = quoted || !isspace((unsigned char)to[-1]) ? to : end;
        }
    }
    if (value)
        *end = '\0';
    return value;
}

static int add_entry(struct ini *ini, struct text group, struct text row, size_t line,
                     struct error *error)
{
    struct text key = text_trim(text_take(&row, "="));
    struct ini_entry *entry = &ini->entries[ini->count++];

    /* Under [General], a key may name its group: processing\log. */
    if (text_is(group, "General"))
        group = text_find(key, "\\/") ? text_take(&key, "\\/") : text_of("");
    *entry = (struct ini_entry){.group = decode_name(group),
                                .key = decode_name(key),
                                .value = decode_value(text_trim(row)),
                                .line = line};
    return entry->group && entry->key && entry->value ? 0
                                                      : error_set(error, -ENOMEM, "out of memory");
}

static int parse(struct text text, struct ini *ini, struct error *error)
{
    struct text group = text_of("General");
    size_t lines = 1;
    int result = 0;

    for (struct text rest = text; !text_is_empty(rest); text_take_line(&rest))
        lines++;
    ini->entries = calloc(lines, sizeof *ini->entries);
    if (!ini->entries)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t line = 1; result == 0 && !text_is_empty(text); line++) {
        struct text row = text_trim(text_take_line(&text));

        if (text_is_empty(row) || *row.start == ';' || *row.start == '#')
            continue;
        if (text_find(row, "]") && text_skip(&row, "["))
            group = text_trim(text_take(&row, "]"));
        else if (text_find(row, "="))
            result = add_entry(ini, group, row, line, error);
        else
            result = error_set(error, -EINVAL, "line %zu: '%.*s' is not key=value or a [group]",
                               line, TEXT_QUOTED(row));
    }
    return result;
}

int ini_read(const char *path, struct ini *ini, struct error *error)
{
    FILE *file = fopen(path, "re");
    struct text_file text;

    *ini = (struct ini){0};
    if (!file)
        return error_from_errno(error, "cannot open it");
    int result = text_file_read(file, MOST_BYTES, &text, error);

    if (result == 0)
        result = parse(text.text, ini, error);
    text_file_free(&text);
    fclose(file);
    return result;
}

void ini_free(struct ini *ini)
{
    for (size_t i = 0; i < ini->count; i++) {
        free(ini->entries[i].group);
        free(ini->entries[i].key);
        free(ini->entries[i].value);
    }
    free(ini->entries);
}

const struct ini_entry *ini_find(struct ini *ini, const char *group, const char *key)
{
    struct ini_entry *found = NULL;

    for (struct ini_entry *entry = ini->entries; entry < ini->entries + ini->count; entry++) {
        if (strcasecmp(entry->group, group) == 0 && strcasecmp(entry->key, key) == 0) {
            entry->is_read = true;
            found = entry;
        }
    }
    return found;
}
