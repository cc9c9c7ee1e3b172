/* Stretches of text that need no NUL, and the numbers in them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NUMBER_TEXT_BYTES 32
#define TEXT_QUOTED_BYTES 60 /* of users' text in a message */

struct text {
    const char *start;
    const char *end;
};

/* For "%.*s" in a message. */
#define TEXT_QUOTED(text) text_quoted_length(text), (text).start

static inline size_t text_length(struct text text)
{
    return (size_t)(text.end - text.start);
}

static inline bool text_is_empty(struct text text)
{
    return text.start == text.end;
}

static inline int text_quoted_length(struct text text)
{
    return text_length(text) < TEXT_QUOTED_BYTES ? (int)text_length(text) : TEXT_QUOTED_BYTES;
}

struct text text_of(const char *string);

/* Without the white space at its ends. */
struct text text_trim(struct text text);

/* Whether it is `word`, in any letter case. */
bool text_is(struct text text, const char *word);

/* The same, and also with any '-', '_' and ' ' left out of either. */
bool text_is_like(struct text text, struct text word);

/* The first character that is one of `set`, or NULL. */
const char *text_find(struct text text, const char *set);

/* Drops `prefix` from the front, if it is there. */
bool text_skip(struct text *text, const char *prefix);

/* Takes from `rest` what lies before the first of `separators`, and that one separator. */
struct text text_take(struct text *rest, const char *separators);

/* Takes a line, and its LF, CRLF or CR. */
struct text text_take_line(struct text *rest);

/* Whether it is one or more decimal digits and nothing else. */
bool text_is_digits(struct text text);

/* Reads a decimal number such as -1.5e3: no hexadecimal, "nan" or "inf". 1e999 is infinite. */
bool text_to_number(struct text text, double *number);

/* The shortest decimal that reads back as the same finite number. Returns `buffer`. */
const char *number_to_text(double number, char buffer[NUMBER_TEXT_BYTES]);
