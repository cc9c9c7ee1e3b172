/*
 * Keeps the reference tables of docs/settings.md true to the table of keys.
 *
 *     settings-reference --check PAGE   fails if they are stale
 *     settings-reference --write PAGE   brings them up to date
 */
#include "common/settings/keys.h"
#include "common/text/text_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define OPENING "<!-- generated: "
#define CLOSING "<!-- end -->"

/* Long limits that are a power of two, or one less, read better as such. */
static const char *limit_to_text(double limit, char buffer[NUMBER_TEXT_BYTES])
{
    int power = limit > UINT16_MAX + 1 ? ilogb(limit + 1) : 0;
    double short_by = ldexp(1, power) - limit;

    if (power == 0 || (short_by != 0 && short_by != 1))
        return number_to_text(limit, buffer);
    snprintf(buffer, NUMBER_TEXT_BYTES, "2^%d%s", power, short_by == 0 ? "" : "-1");
    return buffer;
}

static void print_limits(const struct key *key, FILE *page)
{
    char low[NUMBER_TEXT_BYTES];
    char high[NUMBER_TEXT_BYTES];

    if (key->high > key->low)
        fprintf(page, "%s to %s", number_to_text(key->low, low), limit_to_text(key->high, high));
    if (key->most_items)
        fprintf(page, "%sup to %zu entries", key->high > key->low ? "; " : "", key->most_items);
}

static void print_keys(enum key_group group, FILE *page)
{
    fputs("| key | takes | default | limits | |\n|---|---|---|---|---|\n", page);
    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (key->group != group)
            continue;
        fprintf(page, "| `%s` | `", key->name);
        key_print_syntax(key, "`, `", page);
        if (key->preset)
            fprintf(page, "` | `%s` | ", key->preset);
        else
            fputs("` | required | ", page);
        print_limits(key, page);
        fprintf(page, " | %s |\n", key->help);
    }
}

/* The name of what an alias stands for, with its bits. */
static const char *meaning_of(const char *alias, char meaning[NAME_BYTES])
{
    struct format format;
    struct error error;
    uint32_t bits;

    if (format_parse_bits(alias, &format, &bits, &error) < 0)
        abort();
    if (bits)
        snprintf(meaning, NAME_BYTES, "`%s` with `bits = %u`", format_name(format), bits);
    else
        snprintf(meaning, NAME_BYTES, "`%s`", format_name(format));
    return meaning;
}

static bool same_meaning(size_t a, size_t b)
{
    char first[NAME_BYTES];
    char second[NAME_BYTES];

    return strcmp(meaning_of(format_alias(a), first), meaning_of(format_alias(b), second)) == 0;
}

static void print_aliases(FILE *page)
{
    fputs("| format | also |\n|---|---|\n", page);
    for (size_t i = 0; format_alias(i); i++) {
        char meaning[NAME_BYTES];
        size_t first = 0;

        while (!same_meaning(first, i))
            first++;
        if (first < i)
            continue;
        fprintf(page, "| %s |", meaning_of(format_alias(i), meaning));
        for (size_t j = i; format_alias(j); j++)
            if (same_meaning(i, j))
                fprintf(page, " `%s`", format_alias(j));
        fputs(" |\n", page);
    }
}

static bool print_block(struct text title, FILE *page)
{
    if (text_is(title, "Aliases")) {
        print_aliases(page);
        return true;
    }
    for (unsigned group = KEYS_DAEMON; group <= KEYS_STREAM; group <<= 1) {
        if (text_is(title, key_group_title(group))) {
            print_keys(group, page);
            return true;
        }
    }
    return false;
}

/* Copies the page, with each generated block made afresh. False if a marker is wrong. */
static bool refresh(struct text rest, FILE *page)
{
    bool inside = false;

    while (!text_is_empty(rest)) {
        struct text line = text_take_line(&rest);

        inside = inside && !text_is(line, CLOSING);
        if (inside)
            continue;
        fprintf(page, "%.*s\n", (int)text_length(line), line.start);
        inside = text_skip(&line, OPENING);
        if (inside && !print_block(text_trim(text_take(&line, "-")), page))
            return false;
    }
    return !inside;
}

static int save(const char *path, const char *text, struct error *error)
{
    FILE *file = fopen(path, "we");
    bool written = file && fputs(text, file) != EOF;

    if (!file || fclose(file) != 0 || !written)
        return error_from_errno(error, "cannot write it");
    return 0;
}

static int compare(const char *path, struct text old, bool write, struct error *error)
{
    char *fresh = NULL;
    size_t length;
    FILE *page = open_memstream(&fresh, &length);
    bool marked;
    int result = 0;

    if (!page)
        return error_from_errno(error, "cannot hold the page");
    marked = refresh(old, page);
    fclose(page);
    if (!marked)
        result = error_set(error, -EINVAL, "a generated block has an unknown title, or no end");
    else if (write)
        result = save(path, fresh, error);
    else if (length != text_length(old) || memcmp(fresh, old.start, length) != 0)
        result = error_set(error, -EINVAL, "it is stale; build the target settings-page");
    free(fresh);
    return result;
}

static int update(const char *path, bool write, struct error *error)
{
    FILE *file = fopen(path, "re");
    struct text_file old;
    int result;

    if (!file)
        return error_from_errno(error, "cannot open it");
    result = text_file_read(file, MIB, &old, error);
    fclose(file);
    if (result == 0)
        result = compare(path, old.text, write, error);
    text_file_free(&old);
    return result;
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc != 3 || (strcmp(argv[1], "--check") != 0 && strcmp(argv[1], "--write") != 0)) {
        fputs("usage: settings-reference --check|--write PAGE\n", stderr);
        return EXIT_USAGE;
    }
    if (update(argv[2], strcmp(argv[1], "--write") == 0, &error) == 0)
        return 0;
    fprintf(stderr, "%s: %s\n", argv[2], error.text);
    return EXIT_FAILED;
}
