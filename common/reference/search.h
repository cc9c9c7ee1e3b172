/* Finds the cells of a part's results that a sound back end may list, and those that it must. */
#pragma once

#include "common/reference/results.h"

struct candidate {
    uint32_t channel; /* in a line of results */
    uint32_t bin;
    bool is_sure;
    struct interval level;
    struct interval threshold;
};

/* In the order of their rows, and within one by the layout's channels and values. */
struct candidates {
    struct candidate *items;
    uint64_t count;
    uint64_t capacity;
    uint64_t *row_starts; /* [rows + 1] */
};

/* The layout's values are a stretch, or all. Returns 0 or -ENOMEM. Free them in either case. */
int candidates_find(const struct results *results, struct candidates *found);
void candidates_free(struct candidates *found);
