/* Reads a table from text: one column, one row, or values beside their index. */
#pragma once

#include "common/tables/table.h"

/* After a failure the caller frees the table. */
int table_read_text(FILE *file, unsigned leeway, struct table *table, struct error *error);
