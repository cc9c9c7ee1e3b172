/* Finds where the numbers of a text start, and what sets them apart. */
#include "common/settings/sheet.h"

#include "common/settings/table.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define ANY_SEPARATOR ";,|\t \""
#define SHORTEST_TITLE_WORD 4 /* longer than units such as "nm" and "rad" */

static bool has_word(struct text row)
{
    size_t letters = 0;

    for (const char *at = row.start; at < row.end && letters < SHORTEST_TITLE_WORD; at++)
        letters = isalpha((unsigned char)*at) ? letters + 1 : 0;
    return letters == SHORTEST_TITLE_WORD;
}

/*
 * Whether a row above the numbers is a title or a header. A first value with a fault in it must not
 * pass for one and vanish, so what starts like a value is data unless it reads as a phrase.
 */
static bool is_heading(struct text row)
{
    struct text rest = row;
    struct text first;
    struct cell_number number;

    /* pandas names an unnamed column 0, beside an unnamed index. */
    if (text_is(row, ",0") || text_is(row, ";0") || text_is(row, "\t0"))
        return true;
    do
        first = text_take(&rest, ANY_SEPARATOR);
    while (text_is_empty(first) && !text_is_empty(rest));
    if (cell_is_placeholder(first))
        return has_word(rest);
    if (cell_to_number(first, &number))
        return has_word(rest) && !text_find(row, ";,|\t");
    while (!text_is_empty(first) && strchr("+-.([$'=<>~", *first.start))
        first.start++;
    if (text_is_empty(first) || !isdigit((unsigned char)*first.start))
        return true;
    return has_word(row);
}

static int skip_headings(struct text text, struct sheet *sheet, struct error *error)
{
    struct rows *rows = &sheet->data;

    sheet->header = (struct text){text.start, text.start};
    *rows = (struct rows){.rest = text, .comment = sheet->header};
    while (rows_next(rows)) {
        if (!is_heading(rows->row)) {
            if (text_is_empty(sheet->header))
                sheet->header = rows->comment;
            return 0;
        }
        sheet->header = rows->row;
    }
    if (text_is_empty(sheet->header))
        return error_set(error, -EINVAL, "the table has 0 entries");
    return error_set(error, -EINVAL,
                     "the table has 0 entries: no line starts with a number, and the last is "
                     "'%.*s'",
                     TEXT_QUOTED(sheet->header));
}

/* What the rows of numbers hold outside quotes. */
struct marks {
    bool semicolon;
    bool tab;
    bool bar;
    bool space; /* between two cells, with no comma beside it */
    bool comma;
    bool comma_separates; /* somewhere it cannot be a decimal mark */
};

static void survey_row(struct text row, struct marks *marks)
{
    bool quoted = false;
    size_t commas = 0;

    row = text_trim(row);
    for (const char *at = row.start; at < row.end; at++) {
        bool inside = at > row.start && at + 1 < row.end;

        quoted ^= *at == '"';
        if (quoted)
            continue;
        marks->semicolon |= *at == ';';
        marks->tab |= *at == '\t' && at[-1] != ',';
        marks->bar |= *at == '|';
        if (*at == ' ' && !strchr(", \t", at[-1]))
            marks->space |= *text_trim((struct text){at, row.end}).start != ',';
        if (*at == ',') {
            commas++;
            marks->comma_separates |=
                !inside || !isdigit((unsigned char)at[-1]) || !isdigit((unsigned char)at[1]);
        }
    }
    marks->comma |= commas > 0;
    marks->comma_separates |= commas > 1 || (commas > 0 && text_find(row, "."));
}

/* Whether each row could be its own number, counted from 0 or 1, a comma and a value. */
static bool could_be_indexed(const struct sheet *sheet)
{
    struct rows rows = sheet->data;
    double expected = 0;

    do {
        struct text value = text_trim(rows.row);
        struct text index = text_take(&value, ",");
        double number;

        if (!text_is_digits(index) || !text_to_number(index, &number) || text_is_empty(value))
            return false;
        if (rows.line == sheet->data.line && number == 1)
            expected = 1;
        /* Nobody writes a value as 05, so that is a fraction. */
        if (number != expected++ ||
            (text_length(value) > 1 && *value.start == '0' && text_is_digits(value)))
            return false;
    } while (rows_next(&rows));
    return true;
}

/* For rows such as "12,5", with at most one comma, between digits, and no point. */
static int settle_comma(struct sheet *sheet, struct error *error)
{
    size_t indent;
    size_t names = cells_count(sheet->header, ',', &indent) + indent;
    bool indexed = could_be_indexed(sheet);

    if (names == 2 && indexed) {
        sheet->separator = ',';
        return 0;
    }
    if (names != 2 && !indexed && sheet->row_count > 1) {
        sheet->separator = SEPARATOR_NONE;
        return 0;
    }
    while (!text_find(sheet->data.row, ","))
        rows_next(&sheet->data);
    return error_set(error, -EINVAL,
                     "line %zu: '%.*s' could be two numbers, or one with a decimal comma; write "
                     "decimals with a point, or put semicolons between columns",
                     sheet->data.line, TEXT_QUOTED(sheet->data.row));
}

static char plain_separator(const struct marks *marks)
{
    if (marks->semicolon)
        return ';';
    if (marks->tab)
        return '\t';
    if (marks->bar)
        return '|';
    if (marks->space)
        return SEPARATOR_SPACES;
    return marks->comma ? ',' : SEPARATOR_NONE;
}

int sheet_open(struct text text, struct sheet *sheet, struct error *error)
{
    struct marks marks = {0};
    struct rows rows;

    if (skip_headings(text, sheet, error) < 0)
        return -EINVAL;
    rows = sheet->data;
    sheet->row_count = 0;
    do {
        if (++sheet->row_count > LIMIT_TABLE_ENTRIES)
            return error_set(error, -EFBIG, "the table is over the limit of %u entries",
                             LIMIT_TABLE_ENTRIES);
        survey_row(rows.row, &marks);
    } while (rows_next(&rows));
    sheet->separator = plain_separator(&marks);
    if (sheet->separator == ',' && !marks.comma_separates)
        return settle_comma(sheet, error);
    return 0;
}
