/* Where each seat stands in its stream, and what it is offered. */
#pragma once

#include "daemon/dispatch/core/pipeline.h"

bool seat_has_seen(struct seat *seat, const struct descriptor *descriptor);

/* The start of what it keeps, or of what is published next. */
struct position seat_next(const struct stream *stream, const struct seat *seat);
struct position seat_need(const struct stream *stream, const struct seat *seat);

/* Raises its floor, and releases what it keeps below that. */
void seat_advance(struct stream *stream, uint32_t index, struct position to);

/* The frames that it lacks of sessions that have ended, where nothing is kept for it. */
uint64_t seat_missed_sessions(const struct stream *stream, const struct seat *seat);

/* Counts what lies between `from` and its next: in `lost_end` and in `unreported`. */
void seat_reckon(const struct stream *stream, struct seat *seat, struct position from);

void seat_offer(struct seat *seat, const struct descriptor *descriptor);

/* The producers' frames that are accounted for by all that a lossless one has not released. */
uint64_t seat_owed(const struct stream *stream, uint32_t index);
void seat_release_all(struct stream *stream, uint32_t index);

/* Releases all that a lossless one has, and gives it no more. */
void seat_vacate(struct stream *stream, uint32_t index);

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
