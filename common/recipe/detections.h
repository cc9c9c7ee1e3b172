/* Keeps the strongest detections of a frame in its list. */
#pragma once

#include "common/recipe/recipe.h"

/* One line of one channel that is being searched. */
struct search {
    const struct recipe *recipe;
    struct detection *list;
    struct detect_map map;
    uint32_t line; /* of the map */
    uint32_t channel;
    /* Those of the map's first cell, in the frame of results. */
    uint32_t first_line;
    uint32_t first_bin;
};

/* A list whose list_found() is 0 is open. This opens one that is in order. */
void detections_open(struct detection *list, uint32_t list_lines);
/* Counts that cell of the line if it is a detection, and keeps it if it is among the strongest. */
void detections_try(const struct search *search, uint32_t bin);
/* Puts an open list in order. */
void detections_close(struct detection *list, uint32_t list_lines);
