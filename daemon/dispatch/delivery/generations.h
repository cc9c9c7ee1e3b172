/* Which settings each frame of an input was committed under. */
#pragma once

#include "daemon/dispatch/core/state.h"

/* Puts in force the changes that take effect at `sequence` or before. */
void generations_advance(struct dispatch *dispatch, struct stream *input, uint64_t sequence);

uint32_t generations_newest(const struct stream *stream);

/* The settings of `successor` apply from the next frame to be committed. */
void generations_add(struct dispatch *dispatch, struct stream *input,
                     const struct stream *successor);
