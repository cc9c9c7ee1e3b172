/* Reduces results, as they come, to what a plot can show, and has sigpipe-plot draw that. */
#pragma once

#include "client/files/write/outfile.h"
#include "client/files/write/picture_grid.h"

#include <jansson.h>
#include <sigpipe.h>

struct plot_content {
    const char *container;
    json_t *description;
    struct geometry geometry;
    uint64_t lines; /* that are expected; 0: unknown */
    struct picture_style style;
};

struct plot;

/* Free `*plot` after a failure too. */
int plot_new(const struct outfile *file, const struct plot_content *content, struct plot **plot,
             struct error *error);

void plot_add(struct plot *plot, const struct sigpipe_frame *frame);

int plot_write(struct plot *plot, json_t **shown, struct error *error);

/* Accepts NULL. */
void plot_free(struct plot *plot);
