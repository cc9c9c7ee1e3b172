/* Finds where the samples of an oscilloscope's or logger's text begin, and in which columns. */
#pragma once

#include "common/base/error.h"
#include "common/tables/cells.h"

#include <stdint.h>

#define MOST_HEADER_ROWS 3

enum cell_kind {
    CELL_OTHER,
    CELL_NUMBER,
    CELL_STAMP, /* a time of day */
};

/* It points into the head of the file. */
struct csv_layout {
    char separator;
    struct rows data; /* before the first row of samples */
    size_t width;     /* in cells, to the last that is a number or a stamp */
    size_t first;     /* the first such cell */
    size_t numbers;   /* how many are numbers */
    unsigned char *kinds;
    bool has_labels;      /* the first column is empty but for those of the preamble */
    struct text preamble; /* with the headers */
    struct text headers[MOST_HEADER_ROWS]; /* from the top */
    size_t header_count;
};

/* `head` is whole lines. Free `kinds` after a failure too. */
int csv_find_layout(struct text head, struct csv_layout *layout, struct error *error);

struct text csv_cell(struct text row, char separator, size_t column);
enum cell_kind csv_cell_kind(struct text cell);
