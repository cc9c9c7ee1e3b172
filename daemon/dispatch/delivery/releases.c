/* Checks and takes what consumers send back: the slots that they release, checks and goodbyes. */
#include "daemon/dispatch/delivery/releases.h"

#include "daemon/dispatch/delivery/subscriber.h"
#include "daemon/dispatch/delivery/verify.h"

void consumer_check_caught_up(struct client *client)
{
    client->subscriber->behind &= client->unsettled || subscriber_has_news(client->subscriber);
}

static void settle_to(struct client *client, uint64_t sequence)
{
    subscriber_advance(
        client->stream, subscriber_index(client),
        (struct position){min_u64(sequence, client->unsettled), client->subscriber->seen.session});
    if (sequence >= client->unsettled)
        client->unsettled = 0;
    consumer_check_caught_up(client);
}

static bool latest_release(struct stream *stream, struct subscriber *subscriber, uint32_t slot)
{
    if (slot == subscriber->taken_slot) {
        subscriber->taken_slot = NO_SLOT;
    } else if (subscriber->posted && subscriber_has_letter(subscriber) &&
               slot == subscriber->letter.frame.slot) {
        /* Taken and released, both since the dispatcher last looked in the mailbox. */
        subscriber->letter.frame.kind = DESCRIPTOR_NONE;
        subscriber->received++;
    } else {
        return false;
    }
    stream_release_latest(stream, slot);
    return true;
}

static bool release(struct client *client, uint32_t slot)
{
    struct stream *stream = client->stream;
    struct subscriber *subscriber = client->subscriber;

    if (client->role == ROLE_LATEST)
        return latest_release(stream, subscriber, slot);
    if (client->unsettled) /* it has gone on to what came after those frames */
        settle_to(client, SEQUENCE_END);
    if (subscriber->lost_end.kind && slot == stream_absent_mark(stream)) {
        if (subscriber->behind)
            subscriber_advance(stream, subscriber_index(client),
                               (struct position){SEQUENCE_END, subscriber->lost_end.session});
        subscriber->lost_end.kind = DESCRIPTOR_NONE;
    } else if (subscriber_keeps(stream, subscriber_index(client), slot)) {
        if (slot == subscriber->confirming_slot)
            subscriber->unconfirmed = 0;
        subscriber->last_session = stream->slots[slot].descriptor.session;
        stream_release_lossless(stream, slot, subscriber_index(client));
        subscriber->lagging &= subscriber->held > stream->pool.shape.limit / 8;
    } else {
        return false;
    }
    consumer_check_caught_up(client);
    return true;
}

/*
 * It releases the frames that it had in hand when it came back. They are never kept in every slot
 * meanwhile: a successor gets a count in place of the oldest.
 */
static void settle(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct subscriber *subscriber = client->subscriber;
    uint64_t told = word_load(&client->link.memory->settled);

    if (subscriber->held == stream->pool.shape.limit &&
        descriptor_precedes(&stream->slots[stream->newest].descriptor, subscriber->seen)) {
        stream_release_lossless(stream, subscriber->oldest, subscriber_index(client));
        dispatch->progress = true;
    }
    if (told > subscriber->floor.sequence || told >= client->unsettled) {
        settle_to(client, told);
        dispatch->progress = true;
    }
}

void consumer_receive(struct dispatch *dispatch, struct client *client)
{
    struct descriptor returned;

    if (client->moving) /* its releases are of memory that the stream has left */
        return;
    if (client->unsettled)
        settle(dispatch, client);
    if (ring_refresh(&client->link.returned) < 0)
        client_fault(client, "it overwrote its ring");
    while (!client->fault[0] && ring_take(&client->link.returned, &returned)) {
        if (returned.kind == DESCRIPTOR_FINISHED && !client->leaving)
            client->leaving = true;
        else if (returned.kind == DESCRIPTOR_CHECK && !client->awaits_check)
            verify_ask(dispatch, client);
        else if (returned.kind != DESCRIPTOR_FRAME || !release(client, returned.slot))
            client_fault(client, "it released slot %u, which it does not hold", returned.slot);
        dispatch->progress = true;
    }
}
