/* A table: the numbers of a background, a window or a calibration. */
#pragma once

#include "common/base/error.h"
#include "common/base/limits.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define LIMIT_TABLE_ENTRIES LIMIT_FFT_SIZE
#define LIMIT_TABLE_BYTES GIB /* of a text file */

struct table {
    double *values; /* all finite; re, im in turn where `is_complex` */
    size_t count;   /* of entries */
    size_t rows;    /* 0, or so many of count / rows entries each, one after the other */
    bool is_complex;
};

/* What the key that reads a file accepts. */
enum table_leeway {
    /* A lost entry would not show later, so a header that may be one is refused. */
    TABLE_ANY_LENGTH = 1 << 0,
    TABLE_ROWS = 1 << 1,
};

/* Leaves the table empty. */
static inline void table_free(struct table *table)
{
    free(table->values);
    table->values = NULL;
    table->count = table->rows = 0;
    table->is_complex = false;
}

static inline size_t table_doubles(const struct table *table)
{
    return table->is_complex ? 2 * table->count : table->count;
}

static inline size_t table_rows(const struct table *table)
{
    return table->rows ? table->rows : 1;
}

/* It shares the table's memory. */
static inline struct table table_row(const struct table *table, size_t index)
{
    struct table row = {NULL, table->count / table_rows(table), 0, table->is_complex};

    row.values = table->values + index * table_doubles(&row);
    return row;
}
