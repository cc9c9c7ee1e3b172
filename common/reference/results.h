/* A part's results in float64, before they are scaled or searched. */
#pragma once

#include "common/reference/interval.h"
#include "common/reference/reference.h"

/* Result lines that follow each other: those of one group, or else all. */
struct result_block {
    uint64_t lines;
    uint64_t period;    /* after so many they repeat */
    uint64_t first_row; /* of the distinct lines of all blocks */
};

/* Which of the part's results are known, and where they lie among the rows. */
struct result_layout {
    const struct recipe *recipe;
    struct reference_job job; /* for its channels and bins */
    struct runs runs;         /* `whole` counts the result lines of groups too */
    uint32_t channels;
    uint32_t values; /* every band, or the job's bins */
    uint64_t rows;
    uint32_t block_count;
    struct result_block *blocks;
};

struct results {
    struct result_layout layout;
    union cell *cells;     /* [rows][channels][values] */
    struct interval *head; /* [the accumulator's numbers][channels][the job's bins] */
    struct interval *tail; /* the same */
};

/* Returns 0 or -ENOMEM. Free them in either case. */
int results_compute(const struct reference *reference, const struct part *part,
                    struct results *results);
void results_free(struct results *results);

/* Of the part's result number `line`. */
uint64_t layout_row(const struct result_layout *layout, uint64_t line);
/* Where one of the layout's channels, or of its values, lies in a line of results. */
uint32_t layout_channel(const struct result_layout *layout, uint32_t which);
uint32_t layout_value(const struct result_layout *layout, uint32_t which);
