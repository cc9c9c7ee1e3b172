/* Holds a list of detections against the cells that may be on it, and those that must. */
#pragma once

#include "common/reference/search.h"

/* A list, and how its lines stand to the layout's. */
struct list_lines {
    uint64_t searched; /* the list's lines are under this */
    uint64_t first;    /* the first of them that the layout has */
    uint64_t count;
    uint64_t first_result; /* its number in the layout */
    bool has_others;       /* the other lines were searched too */
};

/* -EBADMSG names the first thing that is wrong. */
int detections_check(const struct result_layout *layout, const struct candidates *candidates,
                     const void *list, struct list_lines lines, struct error *error);
