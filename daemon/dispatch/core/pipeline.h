/* A pipeline: what stands between an input and the stream of its results. */
#pragma once

#include "daemon/dispatch/core/average.h"
#include "daemon/dispatch/core/carry.h"
#include "daemon/dispatch/core/stream.h"

struct pipeline {
    struct stream *input;
    struct stream *output;
    struct pipeline_version *version; /* in force; later ones follow it */
    const struct contract *contract;  /* that one's */
    uint32_t number;                  /* of its record in each engine */
    bool changing;

    struct queue queue;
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
