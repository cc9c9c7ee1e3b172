/* The frames and end marks of an input that one pipeline has yet to publish, in order. */
#pragma once

#include "common/ipc/link.h"
#include "daemon/engine/protocol.h"

/* Each entry has a place, which only grows: retired <= in jobs < planned <= waiting < queued. */
struct queue {
    struct job_frame *entries;
    uint64_t length; /* a power of two */
    uint64_t retired;
    uint64_t planned;
    uint64_t queued;
    uint64_t pause_at; /* for a change: nothing from this place on is planned; else UINT64_MAX */
    uint32_t frames;   /* entries that are not marks */
};

static inline bool entry_is_mark(const struct job_frame *entry)
{
    return entry->input_lines == 0;
}

static inline struct job_frame *queue_at(const struct queue *queue, uint64_t place)
{
    return &queue->entries[place & (queue->length - 1)];
}

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->retired == queue->queued;
}

static inline bool queue_has_waiting(const struct queue *queue)
{
    return queue->planned != queue->queued;
}

static inline void queue_push(struct queue *queue, const struct descriptor *descriptor)
{
    bool is_frame = descriptor->kind == DESCRIPTOR_FRAME;

    *queue_at(queue, queue->queued++) = (struct job_frame){
        .input_slot = descriptor->slot,
        .is_odd = descriptor->sequence & 1,
        .input_lines = is_frame ? descriptor->lines : 0,
        .output_slot = NO_SLOT,
    };
    queue->frames += is_frame;
}

static inline const struct job_frame *queue_pop(struct queue *queue)
{
    const struct job_frame *oldest = queue_at(queue, queue->retired++);

    queue->frames -= !entry_is_mark(oldest);
    return oldest;
}
