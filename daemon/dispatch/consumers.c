/* Seats consumers, checks what they release, and keeps frames for a wait_for successor. */
#include "daemon/dispatch/rules.h"

#include <stdlib.h>

static uint32_t seat_index(const struct client *client)
{
    return (uint32_t)(client->seat - client->stream->seats);
}

static int by_order(const void *left, const void *right, void *context)
{
    const struct slot *slots = context;
    uint64_t a = slots[*(const uint32_t *)left].order;
    uint64_t b = slots[*(const uint32_t *)right].order;

    return (a > b) - (a < b);
}

/* Lists, in the stream's scratch, the frames and marks that a seat has not released. */
static uint32_t list_kept(struct stream *stream, uint32_t seat)
{
    uint32_t count = 0;

    for (uint32_t slot = 0; slot < stream->pool.shape.count + STREAM_MARKS; slot++)
        if (stream->slots[slot].seats >> seat & 1)
            stream->scratch[count++] = slot;
    return count;
}

void seat_offer(struct seat *seat, const struct descriptor *descriptor)
{
    if (seat_is_absent(seat))
        return;
    struct descriptor offer = *descriptor;

    if (seat->unreported) {
        offer.missed += seat->unreported;
        seat->unconfirmed = seat->unreported;
        seat->confirming_slot = offer.slot;
        seat->unreported = 0;
    }
    seat->received += offer.kind == DESCRIPTOR_FRAME;
    ring_put(&seat->client->link.offered, &offer);
}

/* Offers a wait_for consumer what was kept for its name, in order. */
static void offer_kept(struct client *client, struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;
    uint32_t count = list_kept(stream, seat_index(client));
    bool is_first = true;

    qsort_r(stream->scratch, count, sizeof *stream->scratch, by_order, stream->slots);
    for (uint32_t i = 0; i < count; i++) {
        const struct descriptor *kept = &stream->slots[stream->scratch[i]].descriptor;

        /* Its predecessor had all the frames it wanted. A bare end would stop this one at once. */
        if (i == 0 && kept->kind != DESCRIPTOR_FRAME && !kept->missed &&
            kept->session == client->seat->left_session) {
            stream_release_seat(stream, kept->slot, seat_index(client));
            continue;
        }
        if (is_first) {
            welcome->session = kept->session;
            welcome->sequence =
                descriptor_next(kept) - min_u64(kept->covers + kept->missed, descriptor_next(kept));
        }
        is_first = false;
        seat_offer(client->seat, kept);
    }
    client->seat->left_session = 0;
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

/* The seat that this same consumer had before the stream moved, or -1. */
static int reclaim_seat(struct dispatch *dispatch, const struct client *client)
{
    FOR_EACH_BIT (index, client->stream->lossless_seats) {
        struct client *former = client->stream->seats[index].client;

        if (former && former->moving && former->token == client->token &&
            former->identity.uid == client->identity.uid && client->role == ROLE_LOSSLESS) {
            client_remove(dispatch, former, LINK_MOVED);
            former->seat->unconfirmed = 0;
            return (int)index;
        }
    }
    return -1;
}

int consumer_attach(struct dispatch *dispatch, struct client *client, uint32_t token,
                    struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;

    welcome->token = client->token = token;
    int reclaimed = reclaim_seat(dispatch, client);
    int index = reclaimed >= 0 ? reclaimed : choose_seat(client, &welcome->refusal);

    if (index < 0)
        return index;
    struct seat *seat = client->seat = &stream->seats[index];

    welcome->session = stream->session;
    welcome->sequence = stream->sequence;
    if (seat->awaited[0] || reclaimed >= 0) {
        seat->client = client;
        stream->evicted_seats &= ~(UINT32_C(1) << index);
        offer_kept(client, welcome);
    } else {
        *seat = (struct seat){.client = client, .taken_slot = NO_SLOT};
        welcome->last_end = stream->last_end;
    }
    if (client->role == ROLE_LATEST)
        stream->latest_seats |= UINT32_C(1) << index;
    else
        stream->lossless_seats |= UINT32_C(1) << index;
    return 0;
}

static bool release(struct client *client, uint32_t slot)
{
    struct stream *stream = client->stream;

    if (client->role == ROLE_LATEST)
        return latest_release(stream, client->seat, slot);
    if (slot >= stream->pool.shape.count + STREAM_MARKS ||
        !(stream->slots[slot].seats >> seat_index(client) & 1))
        return false;
    if (slot == client->seat->confirming_slot)
        client->seat->unconfirmed = 0;
    client->seat->last_session = stream->slots[slot].descriptor.session;
    stream_release_seat(stream, slot, seat_index(client));
    return true;
}

void consumer_receive(struct dispatch *dispatch, struct client *client)
{
    struct descriptor returned;

    if (client->moving) /* its releases are of memory that the stream has left */
        return;
    if (ring_refresh(&client->link.returned) < 0)
        client_fault(client, "it overwrote its ring");
    while (!client->fault[0] && ring_take(&client->link.returned, &returned)) {
        if (returned.kind == DESCRIPTOR_FINISHED && !client->leaving)
            client->leaving = true;
        else if (returned.kind != DESCRIPTOR_FRAME || !release(client, returned.slot))
            client_fault(client, "it released slot %u, which it does not hold", returned.slot);
        dispatch->progress = true;
    }
}

/* The producers' frames that are accounted for by all that a lossless seat has not released. */
uint64_t seat_owed(struct stream *stream, uint32_t index)
{
    uint32_t count = list_kept(stream, index);
    uint64_t frames = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct descriptor *kept = &stream->slots[stream->scratch[i]].descriptor;

        frames += kept->covers + kept->missed;
    }
    return frames;
}

/* Releases all that a lossless seat has, and gives it no more. */
void seat_vacate(struct stream *stream, uint32_t index)
{
    uint32_t count = list_kept(stream, index);

    for (uint32_t i = 0; i < count; i++)
        stream_release_seat(stream, stream->scratch[i], index);
    stream->lossless_seats &= ~(UINT32_C(1) << index);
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
        seat->left_session = client->leaving ? seat->last_session : 0;
        seat->unreported += seat->unconfirmed;
        seat->unconfirmed = 0;
    } else {
        stream->dropped_frames += client->fault[0] ? seat->held : 0;
        seat_vacate(stream, seat_index(client));
    }
}

/* For hold_timeout. A wait_for name is then not waited for until it attaches again. */
void seat_evict(struct dispatch *dispatch, struct stream *stream, uint32_t index)
{
    struct seat *seat = &stream->seats[index];

    if (seat->client)
        dispatch_detach(dispatch, seat->client, NULL);
    if (!seat->awaited[0])
        return;
    stream->dropped_frames += seat->held;
    stream->last_loss_ns = dispatch->now_ns;
    seat->unreported += seat_owed(stream, index);
    seat_vacate(stream, index);
    stream->evicted_seats |= UINT32_C(1) << index;
    dispatch->progress = true;
}
