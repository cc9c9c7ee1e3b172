/* Reads and writes a table's file. */
#pragma once

#include "common/tables/table.h"

/*
 * Reads .npy or text, told apart by content. It needs no seeking, so fmemopen() serves. With
 * `has_no_set_length` a lost entry would not show later, so a header that may be one is refused.
 */
int table_read(FILE *file, bool has_no_set_length, struct table *table, struct error *error);

/* The same for a path, which then begins every message. */
int table_load(const char *path, bool has_no_set_length, struct table *table, struct error *error);

/* Writes a 1-D .npy of float64 or complex128. */
int table_write(FILE *file, const struct table *table, struct error *error);
