/*
 * Where each seat stands. After a restart of the daemon a producer sends again what may have been
 * lost, so a seat is spared what it has had, and is told exactly what will never come.
 */
#include "daemon/dispatch/delivery/subscriber.h"

static struct position later_in_session(struct position position, struct position other)
{
    return other.session == position.session && other.sequence > position.sequence ? other
                                                                                   : position;
}

/* A result that covers frames on both sides of `seen` is no use, and the later ones are missed. */
bool seat_has_seen(struct seat *seat, const struct descriptor *descriptor)
{
    if (!descriptor_precedes(descriptor, seat->seen))
        return false;
    if (descriptor_next(descriptor) > seat->seen.sequence) {
        seat->unreported += descriptor_next(descriptor) - seat->seen.sequence;
        seat->seen.sequence = descriptor_next(descriptor);
    }
    return true;
}

struct position seat_next(const struct stream *stream, const struct seat *seat)
{
    struct position next = stream->position;

    if (seat->kept) {
        const struct descriptor *oldest = &stream->slots[seat->oldest].descriptor;
        uint64_t end = descriptor_next(oldest);

        next = (struct position){end - min_u64(descriptor_frames(*oldest), end), oldest->session};
    }
    return later_in_session(next, seat->floor);
}

/* What is in the ring of an attached consumer outlasts the daemon, but not that consumer. */
struct position seat_need(const struct stream *stream, const struct seat *seat)
{
    if (!seat->awaited[0] && !seat_is_absent(seat))
        return later_in_session(stream->position, seat->floor);
    if (seat->behind)
        return seat->floor;
    return seat_has_news(seat) ? seat->need : seat_next(stream, seat);
}

void seat_advance(struct stream *stream, uint32_t index, struct position to)
{
    struct stream_entry *input = stream_input(stream)->entry;
    struct seat *seat = &stream->seats[index];
    uint64_t rank = session_rank(input, to.session);

    /* A pipeline that left this input ended the session early, and has come back to it. */
    bool is_void = to.sequence == SEQUENCE_END && rank && !session_at(input, rank - 1)->end;

    if (!to.session || is_void || rank < session_rank(input, seat->floor.session))
        return;
    seat->floor = later_in_session(to, seat->floor);
    seat->seen = later_in_session(seat->floor, seat->seen);
    while (seat->kept) {
        const struct descriptor *oldest = &stream->slots[seat->oldest].descriptor;

        uint64_t its_rank = session_rank(input, oldest->session);

        if (!descriptor_precedes(oldest, seat->floor) && (!its_rank || its_rank >= rank))
            return;
        seat_has_seen(seat, oldest);
        stream_release_seat(stream, seat->oldest, index);
    }
}

/* One end mark for all the sessions that ended between the two positions. */
static struct descriptor sum_up_ends(const struct stream *stream, struct position from,
                                     struct position to)
{
    struct stream_entry *input = stream_input(stream)->entry;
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

uint64_t seat_missed_sessions(const struct stream *stream, const struct seat *seat)
{
    return sum_up_ends(stream, seat->floor, stream->position).missed;
}

void seat_reckon(const struct stream *stream, struct seat *seat, struct position from)
{
    struct position next = later_in_session(seat_next(stream, seat), seat->seen);

    seat->lost_end = sum_up_ends(stream, from, next);
    seat->unconfirmed = 0;
    if (next.sequence == SEQUENCE_END)
        seat->unreported = 0;
    else if (next.session == from.session)
        seat->unreported = next.sequence - min_u64(from.sequence, next.sequence);
    else
        seat->unreported = next.sequence;
}

void seat_offer(struct seat *seat, const struct descriptor *descriptor)
{
    if (seat_is_absent(seat))
        return;
    struct ring *offers = &seat->client->link.offered;
    struct descriptor since;

    if (descriptor->session == seat->seen.session) {
        if (seat_has_seen(seat, descriptor))
            return;
        since = descriptor_since(descriptor, seat->seen);
        descriptor = &since;
    }
    struct descriptor *offer = ring_append(offers);

    descriptor_copy(offer, descriptor, descriptor->previous_end);
    if (seat->unreported) {
        offer->missed = descriptor->missed + seat->unreported;
        seat->unconfirmed = seat->unreported;
        seat->confirming_slot = descriptor->slot;
        seat->unreported = 0;
    }
    seat->received += descriptor->kind == DESCRIPTOR_FRAME;
}

uint64_t seat_owed(const struct stream *stream, uint32_t index)
{
    uint64_t frames = 0;

    FOR_EACH_KEPT (slot, stream, index) {
        const struct descriptor *kept = &stream->slots[slot].descriptor;

        frames += descriptor_frames(descriptor_since(kept, stream->seats[index].floor));
    }
    return frames;
}

void seat_release_all(struct stream *stream, uint32_t index)
{
    while (stream->seats[index].kept)
        stream_release_seat(stream, stream->seats[index].oldest, index);
}

void seat_vacate(struct stream *stream, uint32_t index)
{
    seat_release_all(stream, index);
    stream->lossless_seats &= ~(UINT32_C(1) << index);
}
