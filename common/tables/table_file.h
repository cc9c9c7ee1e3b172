/* Reads and writes a table's file. */
#pragma once

#include "common/tables/table.h"

/* Reads .npy or text, told apart by content. It needs no seeking, so fmemopen() serves. */
int table_read(FILE *file, struct table *table, struct error *error);

/* The same for a path, which then begins every message. */
int table_load(const char *path, struct table *table, struct error *error);

/* Writes a 1-D .npy of float64 or complex128. */
int table_write(FILE *file, const struct table *table, struct error *error);
