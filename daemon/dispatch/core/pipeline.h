/* A pipeline: what stands between an input and the stream of its results. */
#pragma once

#include "daemon/dispatch/core/carry.h"
#include "daemon/dispatch/core/stream.h"

/* The run that is open between two jobs. Its sums are the version's `run`. */
struct average {
    uint64_t phase; /* the lines of the run that come before the next job to be planned */
    uint64_t lines; /* that retired jobs have put in the sums */
};

struct pipeline {
    struct stream *input;
    struct stream *output;
    struct pipeline_version *version; /* in force; later ones follow it */
    const struct contract *contract;  /* that one's */
    uint32_t number;                  /* of its record in each engine */
    bool changing;

    struct queue queue;
    uint64_t gathers_until_ns; /* its waiting frames are kept for a longer job; or 0 */
    struct jobs jobs;
    struct carry carry;
    struct average average;
    struct blame blame;

    /* The input's frames since the last descriptor. */
    struct descriptor pending;
    uint64_t pending_committed_ns;
    uint32_t pending_lines; /* of the input's frame */
};

/* For a pipeline with nothing in its queue. */
void pipeline_start_at(struct pipeline *pipeline, struct position position);

/* One that is new to an input starts at the next frame to be committed, perhaps in mid-session. */
void pipeline_join(struct pipeline *pipeline, struct stream *input);

/* The next job begins a new window and a new run. */
void pipeline_break_signal(struct pipeline *pipeline);

void pipeline_forgive(struct pipeline *pipeline);

/* Whether the queue has, at `place`, something that may be planned. */
static inline bool pipeline_has(const struct pipeline *pipeline, uint64_t place)
{
    const struct pipeline_version *next = pipeline->version->next;

    return place < min_u64(pipeline->queue.queued, pipeline->queue.pause_at) &&
           (!next || place < next->from);
}

/* Whether a gap before this frame ends the windows and runs that came before. */
static inline bool pipeline_has_gap(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return contract_spans_frames(pipeline->contract) &&
           pipeline->input->slots[frame->input_slot].descriptor.missed;
}

static inline bool pipeline_loses(const struct pipeline *pipeline, const struct job_frame *frame)
{
    const struct contract *contract = pipeline->contract;

    return pipeline->blame.disabled || frame->input_lines < contract->min_lines ||
           (contract->frame_run > 1 && !contract->transformed_lines &&
            contract_kept_lines(contract, frame->input_lines) % contract->frame_run);
}

static inline uint64_t pipeline_sequence(const struct pipeline *pipeline,
                                         const struct job_frame *frame)
{
    return pipeline->input->slots[frame->input_slot].descriptor.sequence;
}

/* If a job fails, the run before it is published. So the only slot left is for the oldest job. */
static inline bool pipeline_denies_output(const struct pipeline *pipeline, const struct job *job)
{
    const struct pool *outputs = &pipeline->output->pool;

    return outputs->shape.limit - outputs->quarantined == 1 &&
           job->first != pipeline->queue.retired && contract_has_runs(pipeline->contract);
}

/* The input's frame or end mark that is the next to be published, or NULL. */
static inline const struct descriptor *pipeline_oldest(const struct pipeline *pipeline)
{
    if (queue_is_empty(&pipeline->queue))
        return NULL;
    uint32_t slot = queue_at(&pipeline->queue, pipeline->queue.retired)->input_slot;

    return &pipeline->input->slots[slot].descriptor;
}

static inline const struct stream *stream_input(const struct stream *stream)
{
    return stream->pipeline ? stream->pipeline->input : stream;
}

static inline bool stream_spans_frames(const struct stream *stream)
{
    return stream->pipeline && contract_spans_frames(stream->pipeline->contract);
}
