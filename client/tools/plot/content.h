/* Draws what is inside a panel: a channel's image, or its curves. */
#pragma once

#include "client/tools/plot/canvas.h"
#include "client/tools/plot/levels.h"

int content_draw_image(const struct canvas *canvas, struct box box, struct grid *grid,
                       uint32_t channel, const struct levels *levels, const struct palette *palette,
                       struct error *error);

void content_draw_curves(const struct canvas *canvas, struct box box, struct grid *grid,
                         uint32_t channel, const struct levels *levels);
