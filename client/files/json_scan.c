/* Walks the outer levels of a JSON file, and leaves the values inside to jansson. */
#include "client/files/json_scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define WORD_BYTES 64 /* of a key, or a number */
#define MAX_DEPTH 64

static int peek(FILE *file)
{
    int letter;

    do
        letter = getc_unlocked(file);
    while (letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t');
    return ungetc(letter, file);
}

static bool accept(FILE *file, char letter)
{
    return peek(file) == letter && getc_unlocked(file) != EOF;
}

static int refuse(FILE *file, const char *expected, struct error *error)
{
    if (ferror(file))
        return error_from_errno(error, "cannot read");
    return error_set(error, -EBADMSG, "not valid JSON in UTF-8: expected %s at byte %jd%s",
                     expected, (intmax_t)ftello(file), feof(file) ? ", where the file ends" : "");
}

int scan_enter(FILE *file, char opener, struct scan *scan, struct error *error)
{
    *scan = (struct scan){.file = file, .closer = opener == '{' ? '}' : ']'};
    return accept(file, opener) ? 0 : refuse(file, opener == '{' ? "an object" : "a list", error);
}

/* Returns 1 where a value comes next, and 0 at the end. */
static int scan_element(struct scan *scan, struct error *error)
{
    if (accept(scan->file, scan->closer))
        return 0;
    if (scan->begun && !accept(scan->file, ','))
        return refuse(scan->file, "a comma", error);
    scan->begun = true;
    return 1;
}

/* Escapes are kept as they are, and what does not fit is dropped: no key of ours has either. */
static int take_string(FILE *file, char text[WORD_BYTES], struct error *error)
{
    size_t length = 0;
    bool escaped = false;
    int letter;

    if (!accept(file, '"'))
        return refuse(file, "a name in double quotes", error);
    while ((letter = getc_unlocked(file)) != '"' || escaped) {
        if (letter == EOF)
            return refuse(file, "a closing quote", error);
        escaped = !escaped && letter == '\\';
        if (length < WORD_BYTES - 1)
            text[length++] = (char)letter;
    }
    text[length] = '\0';
    return 0;
}

static int scan_member(struct scan *scan, char key[WORD_BYTES], struct error *error)
{
    int result = scan_element(scan, error);

    if (result <= 0)
        return result;
    result = take_string(scan->file, key, error);
    if (result < 0)
        return result;
    return accept(scan->file, ':') ? 1 : refuse(scan->file, "a colon", error);
}

/* A number, true, false or null. jansson would read one letter past its end. */
static size_t take_word(FILE *file, char word[WORD_BYTES])
{
    size_t length = 0;
    int letter;

    peek(file);
    while ((isalnum(letter = getc_unlocked(file)) || letter == '+' || letter == '-' ||
            letter == '.') &&
           length < WORD_BYTES - 1)
        word[length++] = (char)letter;
    ungetc(letter, file);
    word[length] = '\0';
    return length;
}

static int take_value(FILE *file, json_t *object, const char *key, size_t flags,
                      struct error *error)
{
    int first = peek(file);
    char word[WORD_BYTES];
    json_error_t problem;
    json_t *value =
        first == '{' || first == '[' || first == '"'
            ? json_loadf(file, flags | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &problem)
            : json_loadb(word, take_word(file, word), flags | JSON_DECODE_ANY, &problem);

    if (!value)
        return error_set(error, -EBADMSG, "not valid JSON in UTF-8: in \"%s\": %s", key,
                         problem.text);
    if (json_object_set_new_nocheck(object, key, value) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    return 0;
}

/* Of up to 64 bits, which is one more than jansson has. */
static int take_count(FILE *file, uint64_t *count, struct error *error)
{
    char word[WORD_BYTES];
    char *end = NULL;

    take_word(file, word);
    errno = 0;
    *count = strtoull(word, &end, 10);
    if (!isdigit((unsigned char)*word) || *end || errno)
        return refuse(file, "a whole number from 0", error);
    return 0;
}

static int scan_skip(FILE *file, struct error *error)
{
    struct scan open[MAX_DEPTH];
    char text[WORD_BYTES];
    size_t depth = 0;

    for (;;) {
        int first = peek(file);
        int result;

        if (first == '{' || first == '[')
            result = depth < MAX_DEPTH ? scan_enter(file, (char)first, &open[depth++], error)
                                       : refuse(file, "less nesting", error);
        else if (first == '"')
            result = take_string(file, text, error);
        else
            result = take_word(file, text) ? 0 : refuse(file, "a value", error);
        while (result == 0 && depth) {
            struct scan *inner = &open[depth - 1];

            result =
                inner->closer == '}' ? scan_member(inner, text, error) : scan_element(inner, error);
            depth -= result == 0;
        }
        if (result <= 0)
            return result;
    }
}

/* Notes where the member `noted` begins, or for NULL the last that is not wanted. */
static int scan_members(FILE *file, bool (*is_wanted)(const char *key), size_t flags,
                        json_t *object, const char *noted, off_t *noted_at, struct error *error)
{
    char key[WORD_BYTES];
    struct scan scan;

    for (const char *mark = "\xef\xbb\xbf"; *mark && peek(file) == (unsigned char)*mark; mark++)
        getc_unlocked(file);
    int result = scan_enter(file, '{', &scan, error);

    while (result == 0 && (result = scan_member(&scan, key, error)) > 0) {
        if (noted ? strcmp(key, noted) == 0 : !is_wanted(key))
            *noted_at = ftello(file);
        result =
            is_wanted(key) ? take_value(file, object, key, flags, error) : scan_skip(file, error);
    }
    return result;
}

int scan_document(FILE *file, bool (*is_wanted)(const char *key), json_t *object, off_t *skipped_at,
                  struct error *error)
{
    return scan_members(file, is_wanted, 0, object, NULL, skipped_at, error);
}

int scan_foreign_document(FILE *file, bool (*is_wanted)(const char *key), json_t *object,
                          const char *noted, off_t *noted_at, struct error *error)
{
    return scan_members(file, is_wanted, JSON_DECODE_INT_AS_REAL, object, noted, noted_at, error);
}

int scan_counts(struct scan *list, const char *const *names, uint64_t *const *counts,
                struct error *error)
{
    char key[WORD_BYTES];
    struct scan members;
    int result = scan_element(list, error);

    if (result <= 0)
        return result;
    result = scan_enter(list->file, '{', &members, error);
    while (result == 0 && (result = scan_member(&members, key, error)) > 0) {
        size_t i = 0;

        while (names[i] && strcmp(key, names[i]) != 0)
            i++;
        result = names[i] ? take_count(list->file, counts[i], error) : scan_skip(list->file, error);
    }
    return result < 0 ? result : 1;
}
