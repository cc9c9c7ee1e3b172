/*
 * Where each subscriber stands. After a restart of the daemon a producer sends again what may have
 * been lost, so a subscriber is spared what it has had, and is told exactly what will never come.
 */
#include "daemon/dispatch/delivery/subscriber.h"

static struct position later_in_session(struct position position, struct position other)
{
    return other.session == position.session && other.sequence > position.sequence ? other
                                                                                   : position;
}

/* A result that covers frames on both sides of `seen` is no use, and the later ones are missed. */
bool subscriber_has_seen(struct subscriber *subscriber, const struct descriptor *descriptor)
{
    if (!descriptor_precedes(descriptor, subscriber->seen))
        return false;
    if (descriptor_next(descriptor) > subscriber->seen.sequence) {
        subscriber->unreported += descriptor_next(descriptor) - subscriber->seen.sequence;
        subscriber->seen.sequence = descriptor_next(descriptor);
    }
    return true;
}

struct position subscriber_next(const struct stream *stream, const struct subscriber *subscriber)
{
    struct position next = stream->position;

    if (subscriber->kept) {
        const struct descriptor *oldest = &stream->slots[subscriber->oldest].descriptor;
        uint64_t end = descriptor_next(oldest);

        next = (struct position){end - min_u64(descriptor_frames(*oldest), end), oldest->session};
    }
    return later_in_session(next, subscriber->floor);
}

/* What is in the ring of an attached consumer outlasts the daemon, but not that consumer. */
struct position subscriber_need(const struct stream *stream, const struct subscriber *subscriber)
{
    if (!subscriber->awaited[0] && !subscriber_is_absent(subscriber))
        return later_in_session(stream->position, subscriber->floor);
    if (subscriber->behind)
        return subscriber->floor;
    return subscriber_has_news(subscriber) ? later_in_session(subscriber->need, subscriber->floor)
                                           : subscriber_next(stream, subscriber);
}

void subscriber_advance(struct stream *stream, uint32_t index, struct position to)
{
    struct stream_entry *input = stream->root->entry;
    struct subscriber *subscriber = &stream->subscribers[index];
    uint64_t rank = session_rank(input, to.session);

    /* A pipeline that left this input ended the session early, and has come back to it. */
    bool is_void = to.sequence == SEQUENCE_END && rank && !session_at(input, rank - 1)->end;

    if (!to.session || is_void || rank < session_rank(input, subscriber->floor.session))
        return;
    subscriber->floor = later_in_session(to, subscriber->floor);
    subscriber->seen = later_in_session(subscriber->floor, subscriber->seen);
    while (subscriber->kept) {
        const struct descriptor *oldest = &stream->slots[subscriber->oldest].descriptor;

        uint64_t its_rank = session_rank(input, oldest->session);

        if (!descriptor_precedes(oldest, subscriber->floor) && (!its_rank || its_rank >= rank))
            return;
        subscriber_has_seen(subscriber, oldest);
        stream_release_lossless(stream, subscriber->oldest, index);
    }
}

struct descriptor stream_sum_up_ends(const struct stream *stream, struct position from,
                                     struct position to)
{
    struct stream_entry *input = stream->root->entry;
    uint64_t rank = session_rank(input, from.session);
    uint64_t first = max_u64(rank ? rank - (from.sequence != SEQUENCE_END) : sessions_begin(input),
                             stream->entry->first_session);
    uint64_t last = session_rank(input, to.session);
    struct descriptor end = {0};

    for (uint64_t number = first; number + (to.sequence != SEQUENCE_END) < last; number++) {
        const struct session_entry *session = session_at(input, number);

        end.kind = session->end == DESCRIPTOR_FINISHED ? DESCRIPTOR_FINISHED : DESCRIPTOR_ABORTED;
        end.session = session->id;
        end.sequence = session->frames;
        end.missed += session->frames;
        if (session->id == from.session)
            end.missed -= min_u64(from.sequence, session->frames);
    }
    return end;
}

void subscriber_count_missed(const struct stream *stream, struct subscriber *subscriber,
                             struct position from)
{
    struct position next = later_in_session(subscriber_next(stream, subscriber), subscriber->seen);

    subscriber->lost_end = stream_sum_up_ends(stream, from, next);
    subscriber->unconfirmed = 0;
    if (next.sequence == SEQUENCE_END)
        subscriber->unreported = 0;
    else if (next.session == from.session)
        subscriber->unreported = next.sequence - min_u64(from.sequence, next.sequence);
    else
        subscriber->unreported = next.sequence;
}

void subscriber_tell_times(const struct subscriber *subscriber, const struct descriptor *descriptor)
{
    struct client *client = subscriber->client;

    if (client->stream->pipeline && descriptor->kind == DESCRIPTOR_FRAME)
        client->link.times[descriptor->slot] = client->stream->times[descriptor->slot];
}

void subscriber_offer(struct subscriber *subscriber, const struct descriptor *descriptor)
{
    if (subscriber_is_absent(subscriber))
        return;
    struct ring *offers = &subscriber->client->link.offered;
    struct descriptor since;

    if (descriptor->session == subscriber->seen.session) {
        if (subscriber_has_seen(subscriber, descriptor))
            return;
        since = descriptor_since(descriptor, subscriber->seen);
        descriptor = &since;
    }
    struct descriptor *offer = ring_append(offers);

    descriptor_copy(offer, descriptor, descriptor->previous_end);
    subscriber_tell_times(subscriber, descriptor);
    if (subscriber->unreported) {
        offer->missed = descriptor->missed + subscriber->unreported;
        subscriber->unconfirmed = subscriber->unreported;
        subscriber->confirming_slot = descriptor->slot;
        subscriber->unreported = 0;
    }
    subscriber->received += descriptor->kind == DESCRIPTOR_FRAME;
}

uint64_t subscriber_owed(const struct stream *stream, uint32_t index)
{
    uint64_t frames = 0;

    FOR_EACH_KEPT (slot, stream, index) {
        const struct descriptor *kept = &stream->slots[slot].descriptor;

        frames += descriptor_frames(descriptor_since(kept, stream->subscribers[index].floor));
    }
    return frames;
}

void subscriber_release_all(struct stream *stream, uint32_t index)
{
    while (stream->subscribers[index].kept)
        stream_release_lossless(stream, stream->subscribers[index].oldest, index);
}

void subscriber_vacate(struct stream *stream, uint32_t index)
{
    subscriber_release_all(stream, index);
    stream->lossless &= ~(UINT32_C(1) << index);
}
