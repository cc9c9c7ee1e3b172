/* Shares out the threads of a row among its bands, by their widths. */
#pragma once

#include "cuda/kernels/launch.h"

/* Sets the launch's row_lanes and most_lanes. `table`, unless it is NULL, has room for the first.
 */
void band_lanes_fill(const struct recipe *recipe, struct frame_launch *launch,
                     struct band_lane *table);
