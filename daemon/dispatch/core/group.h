/*
 * Groups: the frames that `repeats` joins. They wait in their input slots until all have come, so
 * that a job of them can be redone, and their producer sends them again after a restart.
 */
#pragma once

#include "daemon/dispatch/core/pipeline.h"

enum group_state {
    GROUP_WHOLE,
    GROUP_OPEN, /* its other frames may still come */
    GROUP_BROKEN,
};

/* That of the group which should begin with the frame at `place` of the queue. */
enum group_state group_at(const struct pipeline *pipeline, uint64_t place);

/* The waiting frames, where they are an open group. Otherwise 0. */
static inline uint32_t group_open_frames(const struct pipeline *pipeline)
{
    const struct queue *queue = &pipeline->queue;

    if (pipeline->contract->group_frames == 1 || !pipeline_has(pipeline, queue->planned) ||
        group_at(pipeline, queue->planned) != GROUP_OPEN)
        return 0;
    return (uint32_t)(min_u64(queue->queued, queue->pause_at) - queue->planned);
}

/* The sequence number at which a frame's group begins. */
static inline uint64_t group_start(const struct contract *contract, uint64_t sequence)
{
    return sequence - sequence % contract_group_span(contract);
}

/* The frames and end marks that the pipeline can finish without its producer. */
static inline uint64_t pipeline_work_left(const struct pipeline *pipeline)
{
    return pipeline->queue.queued - pipeline->queue.retired - group_open_frames(pipeline);
}

/* The frames among those. */
static inline uint32_t pipeline_backlog(const struct pipeline *pipeline)
{
    return pipeline->queue.frames - group_open_frames(pipeline);
}
