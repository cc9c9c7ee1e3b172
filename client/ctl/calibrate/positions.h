/* Judges new positions for `resample` against those in force. */
#pragma once

#include "client/ctl/calibrate/fringe.h"

/* Prints the figures. -EDOM where `positions` do not make the mirrors sharper. */
int positions_judge(const struct chain *chain, const struct mirror *mirrors, size_t count,
                    const struct table *positions, struct error *error);
