/* Works out which columns of a sheet hold a table's index and its values. */
#pragma once

#include "common/tables/sheet.h"

#include <stdint.h>

#define NO_COLUMN SIZE_MAX

/* Columns count from 0. */
struct columns {
    struct row_shape shape;
    bool is_one_row; /* every cell is a value, even an empty one on the left */
    bool is_named;   /* by the header, so that other columns may hold anything, or nothing */
    size_t index;
    size_t value; /* or its real part */
    size_t imag;
};

int sheet_find_columns(const struct sheet *sheet, struct columns *columns, struct error *error);
