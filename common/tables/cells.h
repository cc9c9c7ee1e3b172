/* Cuts text into rows and cells, and reads the number in a cell. */
#pragma once

#include "common/text/text.h"

#define SEPARATOR_NONE '\n' /* which no row holds */
#define SEPARATOR_SPACES ' '
#define ANY_SEPARATOR ";,|\t \""
#define UNICODE_MINUS "\xe2\x88\x92"

/* A cursor over the rows that hold anything. */
struct rows {
    struct text rest;
    size_t line;         /* of `row`, from 1 */
    struct text row;     /* without its comment, and the separators and spaces at its end */
    struct text comment; /* the last line before `row` that held only a comment, after its mark */
};

/* In cells. */
struct row_shape {
    size_t indent; /* empty ones on the left */
    size_t width;  /* those, and the rest */
};

struct cell_number {
    double real;
    double imag;
    bool is_complex;
};

bool rows_next(struct rows *rows);

/* Takes one cell from `rest`, without its quotes and spaces. */
struct text cell_take(struct text *rest, char separator);

struct row_shape row_shape_of(struct text row, char separator);

/* The row's first `width` cells, without the empty ones at their end. */
struct text row_cut(struct text row, char separator, size_t width);

/* A real or complex number, with a point or a comma as its decimal mark. */
bool cell_to_number(struct text cell, struct cell_number *number);

/* Whether it has the shape of what a spreadsheet, in any language, shows for a failed value. */
bool cell_is_error(struct text cell);

/* Whether it is that, or one of the words that programs write for a missing or failed value. */
bool cell_is_placeholder(struct text cell);
