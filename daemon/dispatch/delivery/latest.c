/* A latest consumer's mailbox. It never keeps more than two slots: one taken, and one waiting. */
#include "daemon/dispatch/delivery/latest.h"

#include "daemon/dispatch/delivery/releases.h"

/* Takes the letter back, or learns that the consumer has it. */
static void withdraw(struct dispatch *dispatch, struct subscriber *subscriber)
{
    struct client *client = subscriber->client;

    if (!mailbox_withdraw(&client->link.memory->mailbox)) {
        /* It released its last frame before it took this one, so that release can be seen now. */
        consumer_receive(dispatch, client);
        if (subscriber_has_letter(subscriber)) {
            if (subscriber->taken_slot != NO_SLOT) {
                client_fault(client, "it took a second frame from its mailbox");
                stream_release_latest(client->stream, subscriber->taken_slot);
            }
            subscriber->taken_slot = subscriber->letter.frame.slot;
            subscriber->received++;
        }
        subscriber->letter = (struct letter){0};
        subscriber->cell ^= 1;
    }
    subscriber->posted = false;
}

/* What a descriptor that the consumer will never see adds to the next one's `missed`. */
static uint64_t pass_over(struct subscriber *subscriber, struct descriptor *descriptor)
{
    if (descriptor->kind == DESCRIPTOR_NONE)
        return 0;
    if (descriptor->kind == DESCRIPTOR_FRAME) {
        stream_release_latest(subscriber->client->stream, descriptor->slot);
        subscriber->missed++;
    }
    descriptor->kind = DESCRIPTOR_NONE;
    return descriptor_frames(*descriptor);
}

void latest_offer(struct dispatch *dispatch, struct subscriber *subscriber,
                  const struct descriptor *descriptor)
{
    struct letter *letter = &subscriber->letter;

    if (subscriber->posted)
        withdraw(dispatch, subscriber);
    struct descriptor offer = descriptor_since(descriptor, subscriber->seen);

    offer.missed += subscriber->unreported + pass_over(subscriber, &letter->end);
    subscriber->unreported = 0;
    if (offer.kind == DESCRIPTOR_FRAME) {
        offer.missed += pass_over(subscriber, &letter->frame);
        subscriber->client->stream->slots[offer.slot].latest++;
        letter->frame = offer;
    } else {
        letter->end = offer;
    }
}

void latest_post(struct client *client)
{
    struct subscriber *subscriber = client->subscriber;

    if (subscriber->posted ||
        (!subscriber_has_letter(subscriber) && subscriber->letter.end.kind == DESCRIPTOR_NONE))
        return;
    mailbox_post(&client->link.memory->mailbox, subscriber->cell, &subscriber->letter);
    subscriber->posted = client->wake = true;
}

void latest_detach(struct stream *stream, struct subscriber *subscriber)
{
    if (subscriber->taken_slot != NO_SLOT)
        stream_release_latest(stream, subscriber->taken_slot);
    if (subscriber_has_letter(subscriber))
        stream_release_latest(stream, subscriber->letter.frame.slot);
}
