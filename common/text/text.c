/* Stretches of text that need no NUL, and the numbers in them. */
#include "common/text/text.h"

#include <ctype.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0" /* which comes along with text from a web page */
#define LONGEST_NUMBER 400        /* the largest double, written with %f */

struct text text_of(const char *string)
{
    return (struct text){string, string + strlen(string)};
}

/* The length of the white space character that `at` is in, if it lies within `text`; else 0. */
static size_t space_at(struct text text, const char *at)
{
    struct text pair = {*at == NO_BREAK_SPACE[1] && at > text.start ? at - 1 : at, text.end};

    if (isspace((unsigned char)*at))
        return 1;
    return text_skip(&pair, NO_BREAK_SPACE) ? strlen(NO_BREAK_SPACE) : 0;
}

struct text text_trim(struct text text)
{
    while (!text_is_empty(text) && space_at(text, text.start))
        text.start += space_at(text, text.start);
    while (!text_is_empty(text) && space_at(text, text.end - 1))
        text.end -= space_at(text, text.end - 1);
    return text;
}

bool text_is(struct text text, const char *word)
{
    return text_length(text) == strlen(word) && strncasecmp(text.start, word, strlen(word)) == 0;
}

static bool skip_joiners(struct text *text)
{
    while (text_skip(text, "-") || text_skip(text, "_") || text_skip(text, " "))
        continue;
    return !text_is_empty(*text);
}

bool text_is_like(struct text text, struct text word)
{
    for (;;) {
        bool text_goes_on = skip_joiners(&text);
        bool word_goes_on = skip_joiners(&word);

        if (!text_goes_on || !word_goes_on)
            return text_goes_on == word_goes_on;
        if (strncasecmp(text.start++, word.start++, 1) != 0)
            return false;
    }
}

const char *text_find(struct text text, const char *set)
{
    for (const char *at = text.start; at < text.end; at++)
        for (const char *member = set; *member; member++)
            if (*at == *member)
                return at;
    return NULL;
}

bool text_skip(struct text *text, const char *prefix)
{
    size_t length = strlen(prefix);

    if (text_length(*text) < length || memcmp(text->start, prefix, length) != 0)
        return false;
    text->start += length;
    return true;
}

struct text text_take(struct text *rest, const char *separators)
{
    const char *separator = text_find(*rest, separators);
    struct text taken = {rest->start, separator ? separator : rest->end};

    rest->start = separator ? separator + 1 : rest->end;
    return taken;
}

struct text text_take_line(struct text *rest)
{
    struct text line = text_take(rest, "\r\n");

    if (line.end < rest->end && *line.end == '\r')
        text_skip(rest, "\n");
    return line;
}

bool text_is_digits(struct text text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (!isdigit((unsigned char)*at))
            return false;
    return !text_is_empty(text);
}

bool text_to_number(struct text text, double *number)
{
    size_t length = text_length(text);
    char copy[LONGEST_NUMBER + 1];
    char *end;

    if (length == 0 || length > LONGEST_NUMBER)
        return false;
    memcpy(copy, text.start, length);
    copy[length] = '\0';
    if (strspn(copy, "0123456789+-.eE") != length)
        return false;
    *number = strtod(copy, &end);
    return *end == '\0';
}

const char *number_to_text(double number, char buffer[NUMBER_TEXT_BYTES])
{
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(buffer, NUMBER_TEXT_BYTES, "%.*g", digits, number);
        if (strtod(buffer, NULL) == number)
            break;
    }
    return buffer;
}
