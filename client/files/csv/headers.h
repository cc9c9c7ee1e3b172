/* Reads what the lines above a text's samples say: names, units and rates. */
#pragma once

#include "client/files/csv/layout.h"

struct text csv_header_cell(const struct csv_layout *layout, size_t row, size_t column);

/* Whether the column's nearest two headers have one of these words, which have spaces between. */
bool csv_header_has(const struct csv_layout *layout, size_t column, const char *words);

/* The column's unit in seconds; 0 where it has none, and less than 0 where that is not known. */
double csv_time_unit(const struct csv_layout *layout, size_t column);

/* The rate, or the time between rows, where the preamble or a header states it; else 0. */
double csv_stated_rate(const struct csv_layout *layout);
