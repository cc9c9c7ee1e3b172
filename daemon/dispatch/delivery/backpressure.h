/* Works out who holds a stream back. */
#pragma once

#include "daemon/dispatch/core/pipeline.h"

/* Whether the stream's writer lacks a slot, and can get none. */
bool stream_is_held(const struct stream *stream);

/* The most frames that a pipeline or lossless subscriber has. `only_awaited`: of wait_for names. */
uint32_t stream_most_held(const struct stream *stream, bool only_awaited);

/* A bit for each subscriber that holds the stream back: none has fewer frames than another. */
uint32_t stream_holders(const struct stream *stream);
bool pipeline_holds_input(const struct pipeline *pipeline);
