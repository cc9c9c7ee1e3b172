/* Tells the words in a sheet from its numbers: columns of remarks, and values with a fault. */
#include "common/tables/remarks.h"

#include "common/base/numbers.h"

#include <ctype.h>
#include <string.h>

#define FULL_WIDTH_FORMS "\xef\xbc" /* then one byte: signs, digits, and from there letters */
#define FULL_WIDTH_NINE 0x99
#define TALLIED_COLUMNS 8 /* the last stands for all from there on */

bool cell_starts_like_a_number(struct text cell)
{
    text_skip(&cell, UNICODE_MINUS);
    while (!text_is_empty(cell) && strchr("+-.([$'=<>~", *cell.start))
        cell.start++;
    if (text_skip(&cell, FULL_WIDTH_FORMS))
        return !text_is_empty(cell) && (unsigned char)*cell.start <= FULL_WIDTH_NINE;
    return !text_is_empty(cell) && isdigit((unsigned char)*cell.start);
}

bool cell_ends_in_a_fraction(struct text cell)
{
    const char *space = memrchr(cell.start, ' ', text_length(cell));
    struct text last = {space ? space + 1 : cell.end, cell.end};
    struct cell_number number;

    return text_find(last, ".,") && cell_to_number(last, &number);
}

static bool skip_lookalike(struct text *cell)
{
    /* After the Latin letters: Greek and Cyrillic O and o, a slashed O, dashes, and an ellipsis. */
    static const char *const lookalikes[] = {"O",      "o",      "l",          "I",      "\u039f",
                                             "\u03bf", "\u041e", "\u043e",     "\u00d8", "\u2013",
                                             "\u2014", "\u2026", UNICODE_MINUS};

    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (text_skip(cell, lookalikes[i]))
            return true;
    return false;
}

bool cell_looks_mistyped(struct text cell)
{
    /* That is a line under a header. */
    if (text_is_empty(cell) || text_skip(&cell, "---") || text_skip(&cell, "==="))
        return false;
    for (const char *start = cell.start; !text_is_empty(cell);) {
        if (skip_lookalike(&cell))
            continue;
        bool is_exponent = cell.start > start && tolower((unsigned char)*cell.start) == 'e';

        if (!isascii(*cell.start) || (isalpha(*cell.start) && !is_exponent))
            return false;
        cell.start++;
    }
    return true;
}

static bool names_remarks(struct text name)
{
    static const char *const names[] = {"note",    "notes",    "remark",      "remarks",
                                        "comment", "comments", "description", "label"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_is(name, names[i]))
            return true;
    return false;
}

bool header_ends_in_remarks(struct text header)
{
    struct text last = header;
    size_t names = 0;

    while (!text_is_empty(header)) {
        struct text name = text_take(&header, ANY_SEPARATOR);

        names += !text_is_empty(name);
        last = text_is_empty(name) ? last : name;
    }
    return names > 1 && names_remarks(last);
}

struct tally {
    bool has_a_value;
    size_t numbers; /* even with a fault, or words after them */
    size_t placeholders;
    size_t words;
};

static void count_cell(struct text cell, struct tally *tally)
{
    struct cell_number number;

    tally->has_a_value = tally->has_a_value || cell_to_number(cell, &number);
    if (cell_starts_like_a_number(cell))
        tally->numbers++;
    else if (cell_is_placeholder(cell))
        tally->placeholders++;
    else if (!text_is_empty(cell))
        tally->words++;
}

/* Remarks begin at a column with no number in it, which could be a part of the value before. */
size_t columns_before_remarks(struct rows rows, struct text header, char separator)
{
    struct tally tallies[TALLIED_COLUMNS] = {0};
    size_t indent = row_shape_of(rows.row, separator).indent;
    size_t row_count = 0;
    size_t kept = 1;
    bool has_remarks = false;
    bool is_named = false;

    /* After a space alone, a word may as well be a unit that scales the number. */
    if (separator == SEPARATOR_NONE ||
        (separator == SEPARATOR_SPACES && !header_ends_in_remarks(header)))
        return 0;
    do {
        row_count++;
        for (size_t column = 0; !text_is_empty(rows.row); column++) {
            struct text cell = cell_take(&rows.row, separator);

            if (column > indent)
                count_cell(cell, &tallies[min_u64(column - indent, TALLIED_COLUMNS - 1)]);
        }
    } while (rows_next(&rows));
    for (size_t column = 0; column <= indent; column++)
        cell_take(&header, separator);
    for (size_t i = 1; row_count > 1 && i < TALLIED_COLUMNS; i++) {
        struct tally tally = tallies[i];
        struct text name = cell_take(&header, separator);
        bool is_empty = tally.numbers + tally.placeholders + tally.words == 0;

        /* Past the header's end lies the rest of a remark that has separators in it. */
        is_named = text_is_empty(name) ? is_named : names_remarks(name);
        bool is_wordy = is_named || (tally.words > tally.numbers && !text_is(name, "unit"));

        if (is_wordy && (has_remarks || !tally.has_a_value)) {
            has_remarks = true;
        } else if (!is_empty) {
            kept = i + 1;
            has_remarks = false;
        }
    }
    return has_remarks ? indent + kept : 0;
}
