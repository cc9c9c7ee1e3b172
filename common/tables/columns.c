/* Works out which columns of a sheet hold a table's index and its values. */
#include "common/tables/columns.h"

#include <errno.h>

/* The column that the header calls one of `names`, which ends with NULL. */
static size_t column_named(const struct sheet *sheet, const char *const *names)
{
    struct text rest = sheet->header;

    for (size_t column = 0; !text_is_empty(rest); column++) {
        struct text name = cell_take(&rest, sheet->separator);

        for (size_t i = 0; names[i]; i++)
            if (text_is(name, names[i]))
                return column;
    }
    return NO_COLUMN;
}

static size_t header_width(const struct sheet *sheet)
{
    return row_shape_of(sheet->header, sheet->separator).width;
}

/* A lone row is the whole table, unless it is "0;value" under a header of two names. */
static bool is_one_row(const struct sheet *sheet, size_t count)
{
    struct text row = sheet->data.row;

    return sheet->row_count == 1 &&
           (count != 2 || sheet->separator == SEPARATOR_SPACES || header_width(sheet) != 2 ||
            !text_is(cell_take(&row, sheet->separator), "0"));
}

static bool counts_up(const struct sheet *sheet)
{
    struct rows rows = sheet->data;
    double expected = text_is(text_trim(rows.row), "1");
    struct cell_number number;

    do {
        if (!cell_to_number(cell_take(&rows.row, sheet->separator), &number) ||
            number.real != expected++)
            return false;
    } while (rows_next(&rows));
    return true;
}

static int find_by_place(const struct sheet *sheet, bool names_an_index, struct columns *columns,
                         struct error *error)
{
    struct row_shape shape = row_shape_of(sheet->data.row, sheet->separator);
    size_t count = shape.width - shape.indent;
    size_t parts = columns->imag == NO_COLUMN ? 1 : 2;

    columns->shape = shape;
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
    if (count == 1 && (names_an_index || text_find(sheet->header, ";,|\t")) && counts_up(sheet))
        return error_set(error, -EINVAL,
                         "under '%.*s' there is an index and no values; add them, or remove the "
                         "header if these are the values",
                         TEXT_QUOTED(sheet->header));
    columns->index = count > parts ? shape.indent : NO_COLUMN;
    columns->value = shape.width - parts;
    columns->imag = parts == 2 ? shape.width - 1 : NO_COLUMN;
    return 0;
}

int sheet_find_columns(const struct sheet *sheet, struct columns *columns, struct error *error)
{
    static const char *const index_names[] = {"Sample Number", "index", NULL};
    static const char *const value_names[] = {"Sample Value", "value", NULL};
    static const char *const real_names[] = {"re", "real", NULL};
    static const char *const imag_names[] = {"im", "imag", "imaginary", NULL};
    size_t index = column_named(sheet, index_names);
    size_t value = column_named(sheet, value_names);
    size_t real = column_named(sheet, real_names);
    size_t imag = column_named(sheet, imag_names);
    bool has_parts = real != NO_COLUMN && imag == real + 1 && imag + 1 == header_width(sheet);

    *columns = (struct columns){
        .index = NO_COLUMN, .value = NO_COLUMN, .imag = has_parts ? imag : NO_COLUMN};
    if (imag != NO_COLUMN && !has_parts)
        return error_set(error, -EINVAL,
                         "the header '%.*s' has an imaginary part; make 'real' and 'imag' its "
                         "last two columns",
                         TEXT_QUOTED(sheet->header));
    /* Spaces may as well be part of a name, so only other separators tie names to columns. */
    if (index == NO_COLUMN || value == NO_COLUMN || has_parts ||
        sheet->separator == SEPARATOR_SPACES)
        return find_by_place(sheet, index != NO_COLUMN, columns, error);
    columns->index = index;
    columns->value = value;
    columns->shape.width = header_width(sheet);
    columns->is_named = true;
    return 0;
}
