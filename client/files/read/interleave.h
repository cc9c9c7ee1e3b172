/* Makes channels of several readers, by taking an item from each in turn. */
#pragma once

#include "client/files/read/reader.h"

/* NULL without memory. */
struct reader *interleave_new(size_t count, size_t item_bytes);

/* Takes over the reader of the next channel, with all that it draws on. */
void interleave_add(struct reader *interleaver, struct reader *channel);
