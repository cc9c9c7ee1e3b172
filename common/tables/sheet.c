/* Finds where the numbers of a text start, what sets them apart, and which columns hold them. */
#include "common/tables/sheet.h"

#include "common/base/numbers.h"
#include "common/tables/remarks.h"
#include "common/tables/table.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define SHORTEST_TITLE_WORD 4 /* longer than units such as "nm" and "rad" */

static bool has_word(struct text row)
{
    size_t letters = 0;

    while (!text_is_empty(row) && letters < SHORTEST_TITLE_WORD) {
        struct text word = text_take(&row, ANY_SEPARATOR);

        letters = 0;
        if (cell_is_error(word))
            continue;
        for (const char *at = word.start; at < word.end && letters < SHORTEST_TITLE_WORD; at++)
            letters = isalpha((unsigned char)*at) ? letters + 1 : 0;
    }
    return letters == SHORTEST_TITLE_WORD;
}

/*
 * Whether a row above the numbers is a title or a header. A first value with a fault in it must not
 * pass for one and vanish, so what starts like a value is data unless it reads as a phrase.
 */
static bool is_heading(struct text row, struct text above)
{
    struct text rest = row;
    struct text first;
    struct cell_number number;

    /* pandas names an unnamed column 0, beside an unnamed index. */
    if (text_is(row, ",0") || text_is(row, ";0") || text_is(row, "\t0"))
        return true;
    /* Before spaces part it: the French write "Err :502". */
    if (cell_is_error(text_trim(text_take(&rest, ";,|\t"))))
        return has_word(rest);
    rest = row;
    do
        first = text_trim(text_take(&rest, ANY_SEPARATOR));
    while (text_is_empty(first) && !text_is_empty(rest));
    if (text_is(first, "-")) /* in a row of units, an index has none */
        return text_find(row, ";,|\t") && !text_find(row, "0123456789");
    if (text_is_empty(first) || cell_is_placeholder(first))
        return has_word(rest);
    if (cell_to_number(first, &number))
        return has_word(rest) && !text_find(row, ";,|\t") &&
               (text_find(above, ";,|\t") || !header_ends_in_remarks(above));
    return !cell_starts_like_a_number(first) || has_word(row);
}

static int accept_header(struct sheet *sheet, struct error *error)
{
    if (text_is_empty(sheet->header))
        sheet->header = sheet->data.comment;
    else if (cell_ends_in_a_fraction(sheet->header) &&
             !text_find(text_trim(sheet->data.row), ";|\t "))
        return error_set(error, -EINVAL,
                         "line %zu: '%.*s' could be a title or the first value; start it with "
                         "'#', or leave only the number",
                         sheet->header_line, TEXT_QUOTED(sheet->header));
    return 0;
}

static int skip_headings(struct text text, struct sheet *sheet, struct error *error)
{
    struct rows *rows = &sheet->data;

    sheet->header = (struct text){text.start, text.start};
    *rows = (struct rows){.rest = text, .comment = sheet->header};
    sheet->header_line = 0;
    while (rows_next(rows)) {
        struct rows next = *rows;

        /* Under a title "" is an empty row, and right above numbers a missing one. */
        if (text_is(rows->row, "\"\"") && rows_next(&next) && is_heading(next.row, sheet->header))
            continue;
        if (!is_heading(rows->row, sheet->header))
            return accept_header(sheet, error);
        sheet->header = rows->row;
        sheet->header_line = rows->line;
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

/* A row up to its first word, with the separator before that. Within words, marks say nothing. */
static struct text before_words(struct text row)
{
    for (struct text rest = row; !text_is_empty(rest);) {
        struct text word = text_take(&rest, ANY_SEPARATOR);
        struct cell_number number;

        if (!text_is_empty(word) && !cell_to_number(word, &number) && !cell_is_placeholder(word))
            return (struct text){row.start, word.start + 1};
    }
    return row;
}

static void survey_row(struct text row, struct marks *marks)
{
    bool quoted = false;
    size_t commas = 0;

    row = before_words(text_trim(row));
    for (const char *at = row.start; at < row.end; at++) {
        bool inside = at > row.start && at + 1 < row.end;

        quoted ^= *at == '"';
        if (quoted)
            continue;
        marks->semicolon |= *at == ';';
        marks->tab |= *at == '\t' && inside && at[-1] != ',';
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
    size_t names = row_shape_of(sheet->header, ',').width;
    bool indexed = could_be_indexed(sheet);

    if ((names == 2 || (names == 3 && sheet->names_remarks)) && indexed)
        return 0;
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
    sheet->names_remarks = header_ends_in_remarks(sheet->header);
    sheet->row_count = 0;
    do {
        if (++sheet->row_count > LIMIT_TABLE_ENTRIES)
            return error_set(error, -EFBIG, "the table is over the limit of %u entries",
                             LIMIT_TABLE_ENTRIES);
        survey_row(rows.row, &marks);
    } while (rows_next(&rows));
    sheet->separator = plain_separator(&marks);
    if (sheet->separator == ',' && !marks.comma_separates && settle_comma(sheet, error) < 0)
        return -EINVAL;
    sheet->width = columns_before_remarks(sheet->data, sheet->header, sheet->separator);
    sheet->header_width = row_shape_of(sheet->header, sheet->separator).width;
    if (sheet->width)
        sheet->header_width = min_u64(sheet->header_width, sheet->width);
    return 0;
}

struct text sheet_row(const struct sheet *sheet, const struct rows *rows)
{
    return sheet->width ? row_cut(rows->row, sheet->separator, sheet->width) : rows->row;
}

/* The column that the header calls one of `names`, which ends with NULL. */
static size_t column_named(const struct sheet *sheet, const char *const *names)
{
    struct text rest = sheet->header;

    for (size_t column = 0; column < sheet->header_width; column++) {
        struct text name = cell_take(&rest, sheet->separator);

        for (size_t i = 0; names[i]; i++)
            if (text_is(name, names[i]))
                return column;
    }
    return NO_COLUMN;
}

/* A lone row is the whole table, unless it is "0;value" under a header of two names. */
static bool is_one_row(const struct sheet *sheet, size_t count)
{
    struct text row = sheet->data.row;

    return sheet->row_count == 1 &&
           (count != 2 || sheet->separator == SEPARATOR_SPACES || sheet->header_width != 2 ||
            !text_is(cell_take(&row, sheet->separator), "0"));
}

static bool counts_up(const struct sheet *sheet)
{
    struct rows rows = sheet->data;
    double expected = text_is(text_trim(sheet_row(sheet, &rows)), "1");
    struct cell_number number;

    do {
        if (!cell_to_number(cell_take(&rows.row, sheet->separator), &number) ||
            number.real != expected++)
            return false;
    } while (rows_next(&rows));
    return true;
}

/* Whether the header has more names than one column of values and its remarks. */
static bool lacks_a_column(const struct sheet *sheet)
{
    if (!sheet->names_remarks)
        return text_find(sheet->header, ";,|\t");
    struct text rest = sheet->header;

    text_take(&rest, ";,|\t");
    return text_find(rest, ";,|\t");
}

static int find_by_place(const struct sheet *sheet, bool names_an_index, struct columns *columns,
                         struct error *error)
{
    struct row_shape shape = columns->shape;
    size_t count = shape.width - shape.indent;
    size_t parts = columns->imag == NO_COLUMN ? 1 : 2;

    if (parts == 1 && count > 1 && is_one_row(sheet, count)) {
        columns->is_one_row = true;
        return 0;
    }
    if (count == 0)
        return error_set(error, -EINVAL, "the first value is empty; put a number there");
    if (count < parts || count > parts + 1)
        return error_set(error, -EINVAL,
                         "'%.*s' has %zu columns, in one of %zu rows; keep one column, one row, "
                         "or an index and a value",
                         TEXT_QUOTED(sheet->data.row), count, sheet->row_count);
    if (count == 1 && sheet->width && !sheet->names_remarks && counts_up(sheet))
        return error_set(error, -EINVAL,
                         "'%.*s' has an index, and no number beside it; add the values, or head "
                         "the columns 'value' and 'note' if those are the values",
                         TEXT_QUOTED(sheet->data.row));
    if (count == 1 && (names_an_index || lacks_a_column(sheet)) && counts_up(sheet))
        return error_set(error, -EINVAL,
                         "under '%.*s' there is an index and no values; add them, or remove the "
                         "header if these are the values",
                         TEXT_QUOTED(sheet->header));
    columns->index = count > parts ? shape.indent : NO_COLUMN;
    columns->value = shape.width - parts;
    columns->imag = parts == 2 ? shape.width - 1 : NO_COLUMN;
    return 0;
}

/* One that goes wrong later is still an index, and is refused for that. */
static bool starts_with_an_index(const struct sheet *sheet, struct row_shape shape)
{
    struct rows rows = sheet->data;
    struct cell_number numbers[2];

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct text cell = cell_take(&rows.row, sheet->separator);

        for (size_t column = 0; column < shape.indent; column++)
            cell = cell_take(&rows.row, sheet->separator);
        if (!cell_to_number(cell, &numbers[i]))
            return true;
        rows_next(&rows);
    }
    return (numbers[0].real == 0 || numbers[0].real == 1) && numbers[1].real == numbers[0].real + 1;
}

/* Two columns are an index and a value where anything says so. */
static bool is_grid(const struct sheet *sheet, struct row_shape shape, bool names_a_column)
{
    size_t count = shape.width - shape.indent;

    return sheet->row_count > 1 &&
           (count > 2 || (count == 2 && !names_a_column && !starts_with_an_index(sheet, shape)));
}

int sheet_find_columns(const struct sheet *sheet, bool may_be_grid, struct columns *columns,
                       struct error *error)
{
    static const char *const index_names[] = {"Sample Number", "index", NULL};
    static const char *const value_names[] = {"Sample Value", "value", NULL};
    static const char *const real_names[] = {"re", "real", NULL};
    static const char *const imag_names[] = {"im", "imag", "imaginary", NULL};
    size_t index = column_named(sheet, index_names);
    size_t value = column_named(sheet, value_names);
    size_t real = column_named(sheet, real_names);
    size_t imag = column_named(sheet, imag_names);
    bool has_parts = real != NO_COLUMN && imag == real + 1 && imag + 1 == sheet->header_width;

    *columns = (struct columns){
        .index = NO_COLUMN, .value = NO_COLUMN, .imag = has_parts ? imag : NO_COLUMN};
    if (imag != NO_COLUMN && !has_parts)
        return error_set(error, -EINVAL,
                         "the header '%.*s' has an imaginary part; make 'real' and 'imag' its "
                         "last two columns",
                         TEXT_QUOTED(sheet->header));
    columns->shape = row_shape_of(sheet_row(sheet, &sheet->data), sheet->separator);
    columns->is_grid = may_be_grid && !has_parts && value == NO_COLUMN &&
                       is_grid(sheet, columns->shape, index != NO_COLUMN);
    if (columns->is_grid)
        return 0;
    /* Spaces may as well be part of a name, so only other separators tie names to columns. */
    if (index == NO_COLUMN || value == NO_COLUMN || has_parts ||
        sheet->separator == SEPARATOR_SPACES)
        return find_by_place(sheet, index != NO_COLUMN, columns, error);
    columns->index = index;
    columns->value = value;
    columns->shape = (struct row_shape){.width = sheet->header_width};
    columns->is_named = true;
    return 0;
}
