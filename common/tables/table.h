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
