/* Settles which way a grid of numbers holds a row for each channel. */
#include "common/tables/grid.h"

#include <errno.h>
#include <math.h>
#include <string.h>

int grid_transpose(struct table *table, struct error *error)
{
    size_t parts = table->is_complex ? 2 : 1;
    size_t columns = table_row(table, 0).count;
    double *values = calloc(table_doubles(table), sizeof *values);

    if (!values)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < table->count; i++)
        memcpy(values + parts * (i % columns * table->rows + i / columns),
               table->values + parts * i, parts * sizeof *values);
    free(table->values);
    table->values = values;
    table->rows = columns;
    return 0;
}

/* The least and the greatest step between the real parts of the first row. */
static void survey_steps(const struct table *table, double *least, double *most)
{
    size_t parts = table->is_complex ? 2 : 1;

    *least = INFINITY;
    *most = -INFINITY;
    for (size_t i = 1; i < table_row(table, 0).count; i++) {
        double step = table->values[parts * i] - table->values[parts * (i - 1)];

        *least = fmin(*least, step);
        *most = fmax(*most, step);
    }
}

static void drop_first_row(struct table *table)
{
    struct table second = table_row(table, 1);

    table->count -= second.count;
    table->rows = table->rows > 2 ? table->rows - 1 : 0;
    memmove(table->values, second.values, table_doubles(table) * sizeof *table->values);
}

int grid_find_channels(struct table *table, struct error *error)
{
    double least, most;

    if (table->rows == table_row(table, 0).count)
        return error_set(error, -EINVAL,
                         "it has %zu rows and as many columns, so either could be the channels; "
                         "save it as .npy, with a row for each",
                         table->rows);
    if (table->rows > table_row(table, 0).count && grid_transpose(table, error) < 0)
        return -ENOMEM;
    survey_steps(table, &least, &most);
    if (least == 1 && most == 1 && (table->values[0] == 0 || table->values[0] == 1)) {
        drop_first_row(table);
        survey_steps(table, &least, &most);
    }
    if (table->rows && (least > 0 || most < 0))
        return error_set(error, -EINVAL,
                         "the values that start at %g only %s, so they could be an axis or a "
                         "channel; remove them, or save the channels as rows of a .npy",
                         table->values[0], least > 0 ? "rise" : "fall");
    return 0;
}
