/* Text as rows of cells, the way that people, scripts and spreadsheets save it. */
#pragma once

#include "common/base/error.h"
#include "common/text/text.h"

#include <stdint.h>

#define SEPARATOR_NONE '\n' /* which no row holds */
#define SEPARATOR_SPACES ' '
#define ANY_SEPARATOR ";,|\t \""
#define NO_COLUMN SIZE_MAX
#define UNICODE_MINUS "\xe2\x88\x92"

/* A cursor over the rows that hold anything. */
struct rows {
    struct text rest;
    size_t line;         /* of `row`, from 1 */
    struct text row;     /* without its comment, and the separators and spaces at its end */
    struct text comment; /* the last line before `row` that held only a comment, after its mark */
};

/* Where the numbers of a text start, and how they are written. */
struct sheet {
    struct rows data;   /* at the first row of numbers */
    size_t row_count;   /* from that one on */
    struct text header; /* the line above it, or empty */
    char separator;
};

/* Columns count from 0. */
struct columns {
    size_t indent;   /* empty ones on the left */
    size_t width;    /* those, and the rest */
    bool is_one_row; /* every cell is a value */
    bool is_named;   /* by the header, so that other columns may hold anything, or nothing */
    size_t index;
    size_t value; /* or its real part */
    size_t imag;
};

struct cell_number {
    double real;
    double imag;
    bool is_complex;
};

/* Skips titles, and settles what a comma means, or says why it cannot. */
int sheet_open(struct text text, struct sheet *sheet, struct error *error);

int sheet_find_columns(const struct sheet *sheet, struct columns *columns, struct error *error);

bool rows_next(struct rows *rows);

/* Takes one cell from `rest`, without its quotes and spaces. */
struct text cell_take(struct text *rest, char separator);

/* The cells from the first that is not empty; `*indent` counts the empty ones before it. */
size_t cells_count(struct text row, char separator, size_t *indent);

/* A real or complex number, with a point or a comma as its decimal mark. */
bool cell_to_number(struct text cell, struct cell_number *number);

/* Whether it has the shape of what a spreadsheet, in any language, shows for a failed value. */
bool cell_is_error(struct text cell);

/* Whether it is that, or one of the words that programs write for a missing or failed value. */
bool cell_is_placeholder(struct text cell);
