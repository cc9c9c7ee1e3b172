/* Lays out a plot's panels, axes, colour bar and legend, and prints it. */
#pragma once

#include "client/tools/plot/meaning.h"

int figure_draw(const struct subject *subject, const char *container, struct error *error);
