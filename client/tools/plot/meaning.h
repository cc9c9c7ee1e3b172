/* What a grid's bins, lines, channels and values stand for, by its stream's description. */
#pragma once

#include "client/files/write/picture_grid.h"
#include "client/flow/values.h"
#include "client/tools/plot/axis.h"

struct subject {
    struct grid *grid;
    const json_t *description;
    const struct values *values;
};

/* An input's are its samples. The axis covers whole cells. */
struct plot_axis meaning_of_bins(const struct subject *subject, struct grid_cells cells);

struct plot_axis meaning_of_lines(const struct subject *subject);

/* Of that panel. It has no pieces yet. */
struct plot_axis meaning_of_values(const struct subject *subject, uint32_t panel);

void name_line(const struct subject *subject, uint32_t line, char label[LABEL_BYTES]);

/* Empty where there is only one channel. */
void name_panel(const struct subject *subject, uint32_t panel, char label[LABEL_BYTES]);
