/* The rows of a waterfall at one speed. */
#include "client/tools/view/rows.h"

#include "common/base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* Memory is taken row by row, since the slow speeds fill up only after hours. */
static bool has_room(const struct rows *rows, struct row *row)
{
    if (!row->values)
        row->values = malloc(rows->columns * sizeof *row->values);
    row->has_loss |= !row->values;
    return row->values;
}

static void add(struct rows *rows, uint64_t number, const float *values)
{
    struct row *row = &rows->ring[number % WATERFALL_ROWS];

    if (row->number != number)
        *row = (struct row){number, .values = row->values};
    row->stamp = rows->stamp;
    row->has_loss |= !values;
    if (!values || !has_room(rows, row))
        return;
    if (!row->has_lines)
        extreme_clear(rows->extreme, row->values, rows->columns);
    extreme_join(rows->extreme, row->values, values, rows->columns);
    row->has_lines = true;
}

void rows_add(struct rows *rows, struct interval interval, const float *values)
{
    uint64_t first = interval.from_ns / rows->row_ns;
    uint64_t end = max_u64(interval.to_ns / rows->row_ns, first + 1);

    rows->newest = max_u64(rows->newest, end - 1);
    rows->stamp++;
    for (uint64_t number = end; number-- > first && rows->newest - number < WATERFALL_ROWS;)
        add(rows, number, values);
}

const struct row *rows_find(const struct rows *rows, uint64_t number)
{
    const struct row *row = &rows->ring[number % WATERFALL_ROWS];

    return row->stamp && row->number == number && rows->newest - number < WATERFALL_ROWS ? row
                                                                                         : NULL;
}

void rows_copy(const struct rows *rows, struct rows *copy)
{
    if (copy->id != rows->id || copy->row_ns != rows->row_ns)
        rows_free(copy);
    memcpy(copy, rows, offsetof(struct rows, ring));
    for (size_t i = 0; i < WATERFALL_ROWS; i++) {
        const struct row *row = &rows->ring[i];
        struct row *twin = &copy->ring[i];

        if (twin->stamp == row->stamp)
            continue;
        *twin = (struct row){row->number, row->stamp, false, row->has_loss, twin->values};
        twin->has_lines = row->has_lines && has_room(rows, twin);
        if (twin->has_lines)
            memcpy(twin->values, row->values, rows->columns * sizeof *row->values);
    }
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; i < WATERFALL_ROWS; i++)
        free(rows->ring[i].values);
    *rows = (struct rows){0};
}
