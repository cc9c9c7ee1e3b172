/* Chooses the frames of a pipeline's next job. */
#pragma once

#include "daemon/dispatch/core/state.h"

/*
 * Fills in `frames`, `outputs` and `lines` of a job that has its beginning, and the `output_lines`
 * of its frames. False where there is no job yet.
 */
bool job_choose_extent(const struct dispatch *dispatch, const struct engine_link *engine,
                       struct pipeline *pipeline, struct job *job);

/* For a job with slots on the GPU: the parts that are each worth a turn on it. May be 0. */
uint64_t extent_most_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                           const struct job *job);

/* For overlapping windows: the parts worth their copies over a link, and their overlap again. */
double extent_overlapping_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                                const struct job *job);

/* How long frames may wait for more, to share a job's sums and carry. 0 where those are small. */
uint64_t extent_patience_ns(const struct contract *contract);

/* The slots that the input needs, so that such jobs can be long enough and still overlap. */
uint64_t extent_input_slots(const struct contract *contract);
