/* Reads a table from text: one column, one row, values beside their index, or a grid. */
#include "common/tables/table_text.h"

#include "common/tables/grid.h"
#include "common/tables/marks.h"
#include "common/tables/remarks.h"
#include "common/tables/sheet.h"
#include "common/text/text_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define NEAR_STEPS 8

struct reader {
    struct sheet sheet;
    struct rows rows;
    struct columns columns;
    double first_index;
    struct marks marks;
    struct table *table;
};

static int read_number(const struct reader *reader, struct text cell, struct cell_number *number,
                       struct error *error)
{
    if (text_is_empty(cell))
        return error_set(error, -EINVAL, "a cell of '%.*s' is empty; put a number there",
                         TEXT_QUOTED(reader->rows.row));
    if (cell_is_error(cell))
        return error_set(error, -EINVAL,
                         "'%.*s' looks like a spreadsheet's error; put a number there, or '# ' "
                         "before it if it is a remark",
                         TEXT_QUOTED(cell));
    if (!cell_to_number(cell, number) || !isfinite(number->real) || !isfinite(number->imag))
        return error_set(error, -EINVAL,
                         "'%.*s' is not a finite number; write one with no unit and no mark for "
                         "thousands, or start the line with '#' if it is a remark",
                         TEXT_QUOTED(cell));
    if (number->is_complex && reader->columns.imag != NO_COLUMN)
        return error_set(error, -EINVAL, "'%.*s' is complex, in a column for one part of a number",
                         TEXT_QUOTED(cell));
    return 0;
}

static int read_index(struct reader *reader, struct text cell, size_t entry, struct error *error)
{
    struct cell_number index;
    double expected;

    if (read_number(reader, cell, &index, error) < 0)
        return -EINVAL;
    if (entry == 0 && index.real == 1)
        reader->first_index = 1;
    expected = reader->first_index + (double)entry;
    if (index.real != expected || index.imag != 0)
        return error_set(error, -EINVAL,
                         "there is '%.*s' where an index would be %.0f; number the rows in order "
                         "from 0 or 1, or keep only the column of values",
                         TEXT_QUOTED(cell), expected);
    return 0;
}

/* Entries are kept as pairs until it is known whether any is complex. */
static int read_value(struct reader *reader, struct text cell, bool is_imag, struct error *error)
{
    struct table *table = reader->table;
    struct cell_number number;

    if (read_number(reader, cell, &number, error) < 0)
        return -EINVAL;
    marks_note(&reader->marks, cell, reader->rows.line);
    table->is_complex |= number.is_complex || is_imag;
    if (is_imag) {
        table->values[2 * table->count - 1] = number.real;
    } else {
        table->values[2 * table->count] = number.real;
        table->values[2 * table->count++ + 1] = number.imag;
    }
    return 0;
}

static int check_width(const struct reader *reader, struct error *error)
{
    const struct columns *columns = &reader->columns;
    struct row_shape shape =
        row_shape_of(sheet_row(&reader->sheet, &reader->rows), reader->sheet.separator);

    if (columns->is_named && shape.width > columns->shape.width)
        return error_set(error, -EINVAL,
                         "'%.*s' has more columns than its header; write decimals with a point, "
                         "or name each column",
                         TEXT_QUOTED(reader->rows.row));
    if (columns->is_named || columns->is_one_row || shape.indent == shape.width ||
        (shape.indent == columns->shape.indent && shape.width == columns->shape.width))
        return 0;
    return error_set(error, -EINVAL,
                     "'%.*s' fills other columns than '%.*s' in line %zu; fill in what one of them "
                     "lacks, or start the line with '#' if it is a remark",
                     TEXT_QUOTED(reader->rows.row), TEXT_QUOTED(reader->sheet.data.row),
                     reader->sheet.data.line);
}

static int read_row(struct reader *reader, struct error *error)
{
    const struct columns *columns = &reader->columns;
    struct text rest = reader->rows.row;
    size_t entry = reader->table->count;
    int result = check_width(reader, error);

    for (size_t column = 0; result == 0 && column < columns->shape.width; column++) {
        struct text cell = cell_take(&rest, reader->sheet.separator);

        if (column == columns->index)
            result = read_index(reader, cell, entry, error);
        else if (columns->is_one_row || (columns->is_grid && column >= columns->shape.indent) ||
                 column == columns->value || column == columns->imag)
            result = read_value(reader, cell, column == columns->imag, error);
    }
    return result;
}

static int read_rows(struct reader *reader, bool may_be_grid, struct error *error)
{
    int result = sheet_find_columns(&reader->sheet, may_be_grid, &reader->columns, error);
    size_t entries;

    if (result < 0)
        return result;
    entries = reader->columns.is_one_row ? reader->columns.shape.width : reader->sheet.row_count;
    if (reader->columns.is_grid) {
        reader->table->rows = entries;
        entries *= reader->columns.shape.width - reader->columns.shape.indent;
    }
    if (entries > LIMIT_TABLE_ENTRIES)
        return error_set(error, -EFBIG, "%zu entries are over the limit of %u", entries,
                         LIMIT_TABLE_ENTRIES);
    reader->table->values = calloc(entries, 2 * sizeof(double));
    if (!reader->table->values)
        return error_set(error, -ENOMEM, "out of memory");
    do
        result = read_row(reader, error);
    while (result == 0 && rows_next(&reader->rows));
    return result;
}

/* Whether the header stands where a first entry could, and looks like one. */
static bool header_could_be_a_value(const struct reader *reader)
{
    const struct columns *columns = &reader->columns;
    const struct table *table = reader->table;
    struct text rest = reader->sheet.header;
    struct text cell = rest;
    struct cell_number number;

    if (!reader->sheet.header_line || columns->is_one_row ||
        (columns->index != NO_COLUMN && reader->first_index == 0))
        return false;
    for (size_t column = 0; column <= columns->value; column++)
        cell = cell_take(&rest, reader->sheet.separator);
    /* That is how a row of units says "none". */
    if (text_is(cell, "-") && columns->index != NO_COLUMN)
        return false;
    if (cell_looks_mistyped(cell))
        return true;
    /* A remark beside it makes any faulty value read as a phrase. */
    if (reader->sheet.width && !reader->sheet.names_remarks &&
        (text_is_empty(cell) || cell_starts_like_a_number(cell) || cell_ends_in_a_fraction(cell)))
        return true;
    cell = text_take(&cell, " ");
    if (cell_is_placeholder(cell))
        return true;
    /* "0.5 first sample" goes with the values below it, and "1310 nm system" does not. */
    return table->count > 1 && cell_to_number(cell, &number) &&
           fabs(number.real - table->values[0]) <=
               NEAR_STEPS * fabs(table->values[2] - table->values[0]);
}

static int parse_text(struct text text, unsigned leeway, struct table *table, struct error *error)
{
    struct reader reader = {.table = table};
    int result = sheet_open(text, &reader.sheet, error);

    if (result < 0)
        return result;
    reader.rows = reader.sheet.data;
    result = read_rows(&reader, leeway & TABLE_ROWS, error);
    if (result < 0) {
        error_prefix(error, "line %zu", reader.rows.line);
        return result;
    }
    if ((leeway & TABLE_ANY_LENGTH) && header_could_be_a_value(&reader))
        return error_set(error, -EINVAL,
                         "line %zu: '%.*s' could be a header, or the first value with a fault; "
                         "start the line with '# ', or correct it",
                         reader.sheet.header_line, TEXT_QUOTED(reader.sheet.header));
    for (size_t i = 0; !table->is_complex && i < table->count; i++)
        table->values[i] = table->values[2 * i];
    result = marks_check(&reader.marks, reader.sheet.separator, error);
    return result == 0 && table->rows ? grid_find_channels(table, error) : result;
}

int table_read_text(FILE *file, unsigned leeway, struct table *table, struct error *error)
{
    struct text_file text;
    int result = text_file_read(file, LIMIT_TABLE_BYTES, &text, error);

    if (result == -EILSEQ)
        error_format(error, "%s, or as .npy", error->text);
    if (result == 0)
        result = parse_text(text.text, leeway, table, error);
    text_file_free(&text);
    return result;
}
