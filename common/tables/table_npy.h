/* Reads a table from a .npy of any numeric type, and writes one. */
#pragma once

#include "common/tables/table.h"

/* After a failure the caller frees the table. */
int table_read_npy(FILE *file, struct table *table, struct error *error);

/* Writes a 1-D .npy of float64 or complex128. */
int table_write(FILE *file, const struct table *table, struct error *error);
