/* Reads a table from text: one column, one row, or values beside their index. */
#include "common/settings/table_kinds.h"

#include "common/settings/sheet.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GROUP_DIGITS 3 /* between marks of thousands */

/* How one of the two decimal marks is used across the values. */
struct mark_use {
    size_t line; /* of its first use; 0: none */
    struct text cell;
    bool surely_decimal; /* somewhere it cannot be setting thousands apart */
};

struct reader {
    struct sheet sheet;
    struct rows rows;
    size_t columns;
    size_t indent;  /* empty columns on the left */
    bool has_index; /* in the first column */
    bool has_imag;  /* in the last column */
    double first_index;
    struct mark_use point;
    struct mark_use comma;
    bool has_hundreds; /* a value of three digits and no mark */
    struct table *table;
};

/* Whether the header's last two names are those of a real and an imaginary part. */
static bool names_parts(const struct sheet *sheet)
{
    struct text rest = sheet->header;
    struct text real = text_of("");
    struct text imag = real;

    while (!text_is_empty(rest)) {
        real = imag;
        imag = cell_take(&rest, sheet->separator);
    }
    return (text_is(real, "re") || text_is(real, "real")) &&
           (text_is(imag, "im") || text_is(imag, "imag") || text_is(imag, "imaginary"));
}

/* A lone row is the whole table, unless it is "0;value" under a header of two names. */
static bool is_one_row(const struct reader *reader)
{
    const struct sheet *sheet = &reader->sheet;
    struct text row = sheet->data.row;
    size_t indent;

    if (sheet->row_count > 1 || reader->has_imag)
        return false;
    return reader->columns != 2 || sheet->separator == SEPARATOR_SPACES ||
           cells_count(sheet->header, sheet->separator, &indent) + indent != 2 ||
           !text_is(cell_take(&row, sheet->separator), "0");
}

static int find_shape(struct reader *reader, struct error *error)
{
    const struct sheet *sheet = &reader->sheet;
    size_t value_columns;

    reader->columns = cells_count(sheet->data.row, sheet->separator, &reader->indent);
    reader->has_imag = reader->columns > 1 && names_parts(sheet);
    value_columns = reader->has_imag ? 2 : 1;
    if (is_one_row(reader)) {
        if (reader->columns > LIMIT_TABLE_ENTRIES)
            return error_set(error, -EFBIG, "%zu entries are over the limit of %u", reader->columns,
                             LIMIT_TABLE_ENTRIES);
        return 0;
    }
    reader->has_index = reader->columns == value_columns + 1;
    if (reader->columns > value_columns + 1)
        return error_set(error, -EINVAL,
                         "'%.*s' has %zu columns, in one of %zu rows; keep one column, one row, "
                         "or an index and a value",
                         TEXT_QUOTED(sheet->data.row), reader->columns, sheet->row_count);
    return 0;
}

static bool could_group_thousands(struct text cell, const char *mark)
{
    struct text before = {cell.start, mark};
    struct text after = {mark + 1, cell.end};

    text_skip(&before, "-");
    return text_is_digits(before) && *before.start != '0' && text_length(before) <= GROUP_DIGITS &&
           text_is_digits(after) && text_length(after) == GROUP_DIGITS;
}

static void note_mark(struct reader *reader, struct text cell)
{
    const char *mark = text_find(cell, ".,");
    struct mark_use *use;

    if (!mark) {
        reader->has_hundreds |= text_length(cell) == GROUP_DIGITS && text_is_digits(cell);
        return;
    }
    use = *mark == '.' ? &reader->point : &reader->comma;
    if (!use->line) {
        use->line = reader->rows.line;
        use->cell = cell;
    }
    use->surely_decimal |= !could_group_thousands(cell, mark);
}

/*
 * Semicolons come from places that write 1,234 for a fraction and 1.234 for over a thousand. There
 * a point is in doubt beside values such as 998; everywhere else, a comma is.
 */
static int check_marks(const struct reader *reader, struct error *error)
{
    bool semicolons = reader->sheet.separator == ';';
    const struct mark_use *doubtful = semicolons ? &reader->point : &reader->comma;

    if (reader->point.line && reader->comma.line)
        return error_set(error, -EINVAL,
                         "line %zu has '%.*s' and line %zu has '%.*s'; use one decimal mark, and "
                         "none for thousands",
                         reader->comma.line, TEXT_QUOTED(reader->comma.cell), reader->point.line,
                         TEXT_QUOTED(reader->point.cell));
    if (doubtful->line && !doubtful->surely_decimal && (!semicolons || reader->has_hundreds))
        return error_set(error, -EINVAL,
                         "line %zu: the mark in '%.*s' could set apart decimals or thousands; "
                         "write no mark for thousands, or a fourth decimal",
                         doubtful->line, TEXT_QUOTED(doubtful->cell));
    return 0;
}

static int take_number(const struct reader *reader, struct text *rest, struct text *cell,
                       struct cell_number *number, struct error *error)
{
    *cell = cell_take(rest, reader->sheet.separator);
    if (text_is_empty(*cell))
        return error_set(error, -EINVAL, "a cell of '%.*s' is empty; put a number there",
                         TEXT_QUOTED(reader->rows.row));
    if (!cell_to_number(*cell, number) || !isfinite(number->real) || !isfinite(number->imag))
        return error_set(error, -EINVAL,
                         "'%.*s' is not a finite number; write one with no unit and no mark for "
                         "thousands, or start the line with '#' if it is a remark",
                         TEXT_QUOTED(*cell));
    if (number->is_complex && reader->has_imag)
        return error_set(error, -EINVAL, "'%.*s' is complex, in a column for one part of a number",
                         TEXT_QUOTED(*cell));
    return 0;
}

static int take_index(struct reader *reader, struct text *rest, struct error *error)
{
    struct cell_number index;
    struct text cell;
    double expected;

    if (take_number(reader, rest, &cell, &index, error) < 0)
        return -EINVAL;
    if (reader->table->count == 0 && index.real == 1)
        reader->first_index = 1;
    expected = reader->first_index + (double)reader->table->count;
    if (index.real != expected || index.imag != 0)
        return error_set(error, -EINVAL,
                         "the first column has '%.*s' where an index would be %.0f; number the "
                         "rows in order from 0 or 1, or keep only the column of values",
                         TEXT_QUOTED(cell), expected);
    return 0;
}

/* Entries are kept as pairs until it is known whether any is complex. */
static int take_entry(struct reader *reader, struct text *rest, struct error *error)
{
    double *entry = &reader->table->values[2 * reader->table->count++];
    struct cell_number number;
    struct text cell;

    if (take_number(reader, rest, &cell, &number, error) < 0)
        return -EINVAL;
    note_mark(reader, cell);
    entry[0] = number.real;
    entry[1] = number.imag;
    reader->table->is_complex |= number.is_complex || reader->has_imag;
    if (!reader->has_imag)
        return 0;
    if (take_number(reader, rest, &cell, &number, error) < 0)
        return -EINVAL;
    note_mark(reader, cell);
    entry[1] = number.real;
    return 0;
}

static int read_row(struct reader *reader, struct error *error)
{
    struct text rest = reader->rows.row;
    size_t indent;
    int result = 0;

    if (cells_count(rest, reader->sheet.separator, &indent) != reader->columns ||
        indent != reader->indent)
        return error_set(error, -EINVAL,
                         "'%.*s' does not have the %zu column%s of line %zu; complete it, or "
                         "start the line with '#' if it is a remark",
                         TEXT_QUOTED(rest), reader->columns, reader->columns == 1 ? "" : "s",
                         reader->sheet.data.line);
    while (indent-- > 0)
        cell_take(&rest, reader->sheet.separator);
    if (reader->has_index)
        result = take_index(reader, &rest, error);
    while (result == 0 && !text_is_empty(rest))
        result = take_entry(reader, &rest, error);
    return result;
}

static int read_rows(struct reader *reader, struct error *error)
{
    int result = find_shape(reader, error);

    if (result < 0)
        return result;
    reader->table->values =
        calloc(max_u64(reader->sheet.row_count, reader->columns), 2 * sizeof(double));
    if (!reader->table->values)
        return error_set(error, -ENOMEM, "out of memory");
    do
        result = read_row(reader, error);
    while (result == 0 && rows_next(&reader->rows));
    return result;
}

int table_parse_text(struct text text, struct table *table, struct error *error)
{
    struct reader reader = {.table = table};
    int result = sheet_open(text, &reader.sheet, error);

    if (result < 0)
        return result;
    reader.rows = reader.sheet.data;
    result = read_rows(&reader, error);
    if (result < 0) {
        error_prefix(error, "line %zu", reader.rows.line);
        return result;
    }
    for (size_t i = 0; !table->is_complex && i < table->count; i++)
        table->values[i] = table->values[2 * i];
    return check_marks(&reader, error);
}
