/* Reads and writes a table's file. */
#pragma once

#include "common/tables/table.h"

/* Reads .npy or text, told apart by content. It needs no seeking, so fmemopen() serves. */
int table_read(FILE *file, unsigned leeway, struct table *table, struct error *error);

/* The same for a path, which then begins every message. */
int table_load(const char *path, unsigned leeway, struct table *table, struct error *error);

/* Writes a .npy of float64 or complex128: 1-D, unless it has rows. */
int table_write(FILE *file, const struct table *table, struct error *error);
