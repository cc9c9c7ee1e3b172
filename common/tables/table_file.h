/* Opens a table's file, and hands it to the reader of its kind. */
#pragma once

#include "common/tables/table.h"

/* Reads .npy or text, told apart by content. It needs no seeking, so fmemopen() serves. */
int table_read(FILE *file, struct table *table, struct error *error);

/* The same for a path, which then begins every message. */
int table_load(const char *path, struct table *table, struct error *error);
