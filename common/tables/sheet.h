/* Finds where the numbers of a text start, and what sets them apart. */
#pragma once

#include "common/base/error.h"
#include "common/tables/cells.h"

/* Text the way that people, scripts and spreadsheets save it. */
struct sheet {
    struct rows data;   /* at the first row of numbers */
    size_t row_count;   /* from that one on */
    struct text header; /* the line above it, or empty */
    char separator;
};

/* Skips titles, and settles what a comma means, or says why it cannot. */
int sheet_open(struct text text, struct sheet *sheet, struct error *error);
