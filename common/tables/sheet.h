/* Finds where the numbers of a text start, what sets them apart, and which columns hold them. */
#pragma once

#include "common/base/error.h"
#include "common/tables/cells.h"

#include <stdint.h>

#define NO_COLUMN SIZE_MAX

/* Text the way that people, scripts and spreadsheets save it. */
struct sheet {
    struct rows data;    /* at the first row of numbers */
    size_t row_count;    /* from that one on */
    struct text header;  /* the line above it, or empty */
    size_t header_width; /* in cells, without the names of remarks */
    size_t header_line;  /* 0 where the header is a comment, or there is none */
    size_t width;        /* in cells, of what lies left of the remarks; 0: there are none */
    bool names_remarks;  /* in its header */
    char separator;
};

/* Skips titles, and settles what a comma means, or says why it cannot. */
int sheet_open(struct text text, struct sheet *sheet, struct error *error);

/* The row that `rows` is at, without its remarks. */
struct text sheet_row(const struct sheet *sheet, const struct rows *rows);

/* Columns count from 0. */
struct columns {
    struct row_shape shape;
    bool is_one_row; /* every cell is a value, even an empty one on the left */
    bool is_grid;    /* every cell past the indent is a value, and there are several rows */
    bool is_named;   /* by the header, so that other columns may hold anything, or nothing */
    size_t index;
    size_t value; /* or its real part */
    size_t imag;
};

int sheet_find_columns(const struct sheet *sheet, bool may_be_grid, struct columns *columns,
                       struct error *error);
