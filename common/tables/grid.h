/* Settles which way a grid of numbers holds a row for each channel. */
#pragma once

#include "common/tables/table.h"

/* Exchanges rows and columns. */
int grid_transpose(struct table *table, struct error *error);

/*
 * For text, where channels may run either way: they are the shorter side. An index beside them is
 * dropped. A wrong guess cannot pass for right, since both sides are checked against the input.
 */
int grid_find_channels(struct table *table, struct error *error);
