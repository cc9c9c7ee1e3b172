/* What a change does to a stream's consumers: other wait_for names, new memory, or its removal. */
#include "daemon/dispatch/rules.h"

static bool awaits(const struct stream *stream, const char *name)
{
    for (size_t i = 0; name[0] && i < LIMIT_CONSUMERS; i++)
        if (strcmp(stream->seats[i].awaited, name) == 0)
            return true;
    return false;
}

/* The seat that a new wait_for name takes: its consumer's if that is attached, else a vacant one.
 */
static int seat_for(const struct stream *stream, const struct stream *next, const char *name,
                    uint32_t taken)
{
    int vacant = -1;

    for (int i = 0; i < LIMIT_CONSUMERS; i++) {
        const struct seat *seat = &stream->seats[i];

        if (taken >> i & 1 || awaits(next, seat->awaited))
            continue;
        if (!seat->client)
            vacant = i;
        else if (seat->client->role == ROLE_LOSSLESS &&
                 strcmp(seat->client->identity.name, name) == 0)
            return i;
    }
    return vacant;
}

static int check_room(const struct stream *stream, const struct stream *next, struct error *why)
{
    uint32_t taken = 0;

    FOR_EACH_BIT (i, next->lossless_seats) {
        if (awaits(stream, next->seats[i].awaited))
            continue;
        int seat = seat_for(stream, next, next->seats[i].awaited, taken);

        if (seat < 0)
            return error_set(why, -EBUSY,
                             "%s is at the limit of %d consumers, so it cannot wait for %s",
                             stream->name, LIMIT_CONSUMERS, next->seats[i].awaited);
        taken |= UINT32_C(1) << seat;
    }
    return 0;
}

/* `next` is NULL where the stream is to be removed. */
int seats_check(const struct stream *stream, const struct stream *next, struct error *why)
{
    if (next && next->pool.data == stream->pool.data)
        return check_room(stream, next, why);
    bool run_to_flush = stream->pipeline && stream->pipeline->run_lines;

    /* Frames in the old memory can only be read by those who have it mapped. */
    FOR_EACH_BIT (i, stream->lossless_seats) {
        const struct seat *seat = &stream->seats[i];
        bool still_owed = seat->client || !next || awaits(next, seat->awaited);

        if (!seat_is_absent(seat) || !still_owed || !(seat->held || run_to_flush))
            continue;
        if (seat->client)
            return error_set(why, -EAGAIN,
                             "%s has not yet read %s up to its last change of shape; try again "
                             "once it has caught up",
                             seat->client->identity.name, stream->name);
        return error_set(why, -EAGAIN,
                         "%s keeps frames for %s, which has not come for them; start it, or take "
                         "it out of wait_for",
                         stream->name, seat->awaited);
    }
    return next ? check_room(stream, next, why) : 0;
}

void seats_await(struct stream *stream, const struct stream *next)
{
    for (uint32_t i = 0; i < LIMIT_CONSUMERS; i++) {
        struct seat *seat = &stream->seats[i];

        if (!seat->awaited[0] || awaits(next, seat->awaited))
            continue;
        seat->awaited[0] = '\0';
        stream->evicted_seats &= ~(UINT32_C(1) << i);
        if (!seat->client)
            seat_vacate(stream, i);
    }
    FOR_EACH_BIT (i, next->lossless_seats) {
        if (awaits(stream, next->seats[i].awaited))
            continue;
        int index = seat_for(stream, next, next->seats[i].awaited, 0);
        struct seat *seat = &stream->seats[index];

        if (!seat->client)
            *seat = (struct seat){0};
        memcpy(seat->awaited, next->seats[i].awaited, NAME_BYTES);
        stream->lossless_seats |= UINT32_C(1) << index;
    }
}

/* End marks take no memory, so those kept for absent consumers can be kept on. */
static void carry_marks(struct stream *stream, struct stream *next, uint32_t absent)
{
    for (uint32_t mark = 0; mark < STREAM_MARKS; mark++) {
        struct slot kept = stream->slots[stream->pool.shape.count + mark];

        kept.seats &= absent;
        kept.descriptor.slot = next->pool.shape.count + mark;
        if (kept.seats)
            next->slots[kept.descriptor.slot] = kept;
        else
            stream->marks_busy &= ~(UINT64_C(1) << mark);
    }
}

/*
 * Consumers use up what they were offered, in memory that is never written again, and then attach
 * anew. A lossless one keeps its seat meanwhile. `next` is NULL where the stream is removed.
 */
void seats_move(struct dispatch *dispatch, struct stream *stream, struct stream *next)
{
    uint32_t absent = 0;

    for (uint32_t i = 0; i < LIMIT_CONSUMERS; i++) {
        struct seat *seat = &stream->seats[i];
        struct client *client = seat->client;

        absent |= (uint32_t)seat_is_absent(seat) << i;
        seat->held = 0;
        if (!seat_is_absent(seat) && client->role == ROLE_LOSSLESS) {
            seat->unconfirmed += seat_owed(stream, i);
            seat->confirming_slot = NO_SLOT;
        }
        if (client && next && client->role == ROLE_LOSSLESS) {
            word_store(&client->link.memory->state, LINK_MOVED);
            client->moving = client->wake = true;
        } else if (client) {
            client_remove(dispatch, client, LINK_MOVED);
            seat->client = NULL;
        }
    }
    stream->latest_seats = 0;
    stream->held_since_ns = 0;
    if (next)
        carry_marks(stream, next, absent);
}
