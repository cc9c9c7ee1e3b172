/* Gives each consumer a seat, with what was kept for it, and takes the seat back. */
#include "daemon/dispatch/delivery/consumers.h"

#include "daemon/dispatch/delivery/checkpointing.h"
#include "daemon/dispatch/delivery/latest.h"
#include "daemon/dispatch/delivery/releases.h"
#include "daemon/dispatch/delivery/subscriber.h"
#include "daemon/dispatch/delivery/verify.h"

/* Its predecessor had all the frames it wanted. A bare end would stop this one at once. */
static bool is_bare_end(const struct seat *seat, const struct descriptor *descriptor)
{
    return descriptor->kind != DESCRIPTOR_FRAME && descriptor->session == seat->left_session &&
           !descriptor_since(descriptor, seat->seen).missed;
}

/*
 * A consumer that comes back is offered nothing that it has taken. What a wait_for name still has
 * in hand is kept all the same, until it says that it has released that.
 */
static void come_back(struct client *client, const struct arrival *arrival)
{
    struct stream *stream = client->stream;
    struct seat *seat = client->seat;
    struct position taken = arrival->position;
    struct position released = {min_u64(arrival->unreleased, taken.sequence), taken.session};

    seat_advance(stream, seat_index(client), seat->awaited[0] ? released : taken);
    if (seat->floor.session == taken.session && seat->seen.sequence < taken.sequence)
        seat->seen = taken;
    client->unsettled = seat->seen.sequence > seat->floor.sequence ? seat->seen.sequence : 0;
}

/* Says where the consumer starts, and offers it what was kept for its seat. */
static void offer_kept(struct client *client, const struct arrival *arrival,
                       struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;
    struct seat *seat = client->seat;
    uint32_t index = seat_index(client);
    struct position from = arrival->is_back ? arrival->position : seat->floor;

    if (seat->behind && arrival->is_back)
        come_back(client, arrival);
    if (seat->behind)
        seat_reckon(stream, seat, from);
    if (seat->lost_end.kind && is_bare_end(seat, &seat->lost_end))
        seat->lost_end.kind = DESCRIPTOR_NONE;
    else if (!seat->lost_end.kind && seat->kept &&
             is_bare_end(seat, &stream->slots[seat->oldest].descriptor))
        stream_release_seat(stream, seat->oldest, index);
    welcome->end = seat->lost_end;
    welcome->end.slot = stream_absent_mark(stream);
    seat->left_session = 0;
    welcome->position = seat_next(stream, seat);
    if (welcome->end.kind)
        welcome->position = (struct position){
            welcome->end.sequence - min_u64(welcome->end.missed, welcome->end.sequence),
            welcome->end.session};
    else if (welcome->position.sequence != SEQUENCE_END)
        welcome->position.sequence -= min_u64(seat->unreported, welcome->position.sequence);
    FOR_EACH_KEPT (slot, stream, index)
        seat_offer(seat, &stream->slots[slot].descriptor);
    verify_report_kept(client, index);
    consumer_check_caught_up(client);
    client->wake = ring_publish(&client->link.offered);
}

static int choose_seat(struct client *client, struct error *refusal)
{
    struct stream *stream = client->stream;
    const char *name = client->identity.name;
    int vacant = -1;

    for (int i = LIMIT_CONSUMERS - 1; i >= 0; i--) {
        const struct seat *seat = &stream->seats[i];

        if (!seat->awaited[0] && !seat->client)
            vacant = i;
        if (!seat->awaited[0] || strcmp(seat->awaited, name) != 0)
            continue;
        if (seat->client)
            return error_set(refusal, -EBUSY,
                             "%s waits for %s, and process %d has that name; take another name",
                             stream->name, name, seat->client->identity.pid);
        if (client->role == ROLE_LATEST)
            return error_set(refusal, -EINVAL,
                             "%s keeps every frame for %s (wait_for), so a latest consumer must "
                             "take another name",
                             stream->name, name);
        return i;
    }
    if (vacant < 0)
        return error_set(refusal, -EBUSY, "%s is at the limit of %d consumers a stream",
                         stream->name, LIMIT_CONSUMERS);
    if (client->role == ROLE_LATEST &&
        (uint32_t)__builtin_popcount(stream->latest_seats) >= stream->max_latest)
        return error_set(refusal, -EBUSY, "%s is at its limit of %u latest consumers (max_latest)",
                         stream->name, stream->max_latest);
    return vacant;
}

/* The seat that this same consumer had before the stream moved or the daemon restarted, or -1. */
static int reclaim_seat(struct dispatch *dispatch, const struct client *client)
{
    FOR_EACH_BIT (index, client->stream->lossless_seats) {
        struct client *former = client->stream->seats[index].client;

        if (former && client_returns_as(former, client) && client->role == ROLE_LOSSLESS) {
            client_remove(dispatch, former, LINK_MOVED);
            former->seat->unconfirmed = 0;
            return (int)index;
        }
    }
    return -1;
}

/*
 * A newcomer has no part in frames from before a restart, whether they come again or are lost. Nor
 * has it in an end mark that only waits for its self-test, and would stop it at once.
 */
static void open_seat(const struct stream *stream, struct seat *seat, const struct arrival *arrival)
{
    struct position restarted = stream_input(stream)->intake->restarted;

    *seat = (struct seat){.taken_slot = NO_SLOT};
    if (arrival->is_back)
        return;
    if (!stream_spans_frames(stream) && stream->position.session == restarted.session &&
        stream->position.sequence < restarted.sequence)
        seat->floor = restarted;
    const struct descriptor *next = stream->pipeline ? pipeline_oldest(stream->pipeline) : NULL;

    if (next && next->kind != DESCRIPTOR_FRAME && next->session == stream->position.session)
        seat->floor = (struct position){SEQUENCE_END, next->session};
    seat->seen = seat->floor;
}

/* The next daemon finds a lease through the checkpoint, and leases come and go between passes. */
static void note_name_now(struct stream *stream, struct seat *seat)
{
    seat->need = seat_need(stream, seat);
    checkpoint_note_seats(stream, true);
}

int consumer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;
    int reclaimed = reclaim_seat(dispatch, client);
    int index = reclaimed >= 0 ? reclaimed : choose_seat(client, &welcome->refusal);

    if (index < 0)
        return index;
    struct seat *seat = client->seat = &stream->seats[index];
    bool was_expected = reclaimed >= 0 && seat->behind;

    if (!seat->awaited[0] && reclaimed < 0)
        open_seat(stream, seat, arrival);
    /* It has lost its seat, or has frames of the former memory in hand. */
    if (arrival->is_back)
        seat->behind |= reclaimed < 0 ||
                        (seat->awaited[0] && arrival->unreleased < arrival->position.sequence &&
                         arrival->position.session == seat_next(stream, seat).session);
    seat->client = client;
    stream->evicted_seats &= ~(UINT32_C(1) << index);
    if (client->role == ROLE_LATEST)
        stream->latest_seats |= UINT32_C(1) << index;
    else
        stream->lossless_seats |= UINT32_C(1) << index;
    if (stream->intake)
        verify_close(dispatch, client);
    offer_kept(client, arrival, welcome);
    if (seat->awaited[0])
        note_name_now(stream, seat);
    if (was_expected) {
        uint64_t next = min_u64(arrival->position.sequence, SEQUENCE_LIMIT);
        uint64_t cut = min_u64(arrival->unfinished, next);

        stream_count_restart_loss(dispatch, stream, next == SEQUENCE_LIMIT ? 0 : next - cut,
                                  cut + (welcome->end.kind ? welcome->end.missed : 0));
    }
    return 0;
}

void consumer_detach(struct client *client)
{
    struct stream *stream = client->stream;
    struct seat *seat = client->seat;

    seat->client = NULL;
    if (client->role == ROLE_LATEST) {
        latest_detach(stream, seat);
        stream->latest_seats &= ~(UINT32_C(1) << seat_index(client));
    } else if (seat->awaited[0]) {
        if (client->expected) {
            seat_advance(stream, seat_index(client), client->reached);
            seat->last_session = client->reached.session;
        }
        seat->left_session = client->leaving ? seat->last_session : 0;
        seat->unreported += seat->unconfirmed;
        seat->unconfirmed = 0;
        seat->seen = seat->floor;
        note_name_now(stream, seat);
    } else {
        stream->dropped_frames += client->fault[0] ? seat->held : 0;
        seat_vacate(stream, seat_index(client));
    }
}
