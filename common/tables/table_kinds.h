/* The readers of the two kinds of table file. After a failure the caller frees the table. */
#pragma once

#include "common/tables/table.h"
#include "common/text/text.h"

int table_read_npy(FILE *file, struct table *table, struct error *error);
int table_parse_text(struct text text, struct table *table, struct error *error);
