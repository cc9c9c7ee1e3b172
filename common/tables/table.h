/* Tables: the files of numbers that hold a background, a window or a calibration. */
#pragma once

#include "common/base/error.h"
#include "common/base/limits.h"

#include <stdbool.h>
#include <stdio.h>

#define LIMIT_TABLE_ENTRIES LIMIT_FFT_SIZE
#define LIMIT_TABLE_BYTES GIB /* of a text file */

struct table {
    double *values; /* all finite; re, im in turn where `is_complex` */
    size_t count;   /* of entries */
    bool is_complex;
};

/* Reads .npy or text, told apart by content. It needs no seeking, so fmemopen() serves. */
int table_read(FILE *file, struct table *table, struct error *error);

/* The same for a path, which then begins every message. */
int table_load(const char *path, struct table *table, struct error *error);

/* Writes a 1-D .npy of float64 or complex128. */
int table_write(FILE *file, const struct table *table, struct error *error);

/* Leaves the table empty. */
void table_free(struct table *table);

static inline size_t table_doubles(const struct table *table)
{
    return table->is_complex ? 2 * table->count : table->count;
}
