/* How a stream's frames look as a NumPy array that keeps their bytes. */
#pragma once

#include "common/format/npy.h"

/*
 * Sets the item type, and the axes of one line. There are none where lines do not begin on a byte:
 * the array is then the frames' bytes.
 */
void array_shape_of_line(const struct geometry *geometry, struct npy_header *header);
