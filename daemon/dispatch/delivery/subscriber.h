/* Where each subscriber stands in its stream, and what it is offered. */
#pragma once

#include "daemon/dispatch/core/pipeline.h"

bool subscriber_has_seen(struct subscriber *subscriber, const struct descriptor *descriptor);

/* The start of what it keeps, or of what is published next. */
struct position subscriber_next(const struct stream *stream, const struct subscriber *subscriber);
struct position subscriber_need(const struct stream *stream, const struct subscriber *subscriber);

/* Raises its floor, and releases what it keeps below that. */
void subscriber_advance(struct stream *stream, uint32_t index, struct position to);

/* One end mark for all the sessions that ended between the two positions. */
struct descriptor stream_sum_up_ends(const struct stream *stream, struct position from,
                                     struct position to);

/* Counts what lies between `from` and its next: in `lost_end` and in `unreported`. */
void subscriber_count_missed(const struct stream *stream, struct subscriber *subscriber,
                             struct position from);

/* Puts the times of a result's lines in the link, before the result is offered. */
void subscriber_tell_times(const struct subscriber *subscriber,
                           const struct descriptor *descriptor);
void subscriber_offer(struct subscriber *subscriber, const struct descriptor *descriptor);

/* The producers' frames that are accounted for by all that a lossless one has not released. */
uint64_t subscriber_owed(const struct stream *stream, uint32_t index);
void subscriber_release_all(struct stream *stream, uint32_t index);

/* Releases all that a lossless one has, and gives it no more. */
void subscriber_vacate(struct stream *stream, uint32_t index);

/*
 * A descriptor that was just filled in is copied a field at a time. Wider loads would wait for
 * those stores to reach the cache, which was a third of all the time that a small frame takes here.
 */
static inline void descriptor_copy(struct descriptor *to, const struct descriptor *from,
                                   unsigned previous_end)
{
    to->sequence = from->sequence;
    to->timestamp_ns = from->timestamp_ns;
    to->tag = from->tag;
    to->covers = from->covers;
    to->missed = from->missed;
    to->averaged = from->averaged;
    to->session = from->session;
    to->generation = from->generation;
    to->lines = from->lines;
    to->label = descriptor_label(from->slot, from->kind, previous_end);
}
