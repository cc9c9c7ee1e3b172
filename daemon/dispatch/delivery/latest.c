/* A latest consumer's mailbox. It never keeps more than two slots: one taken, and one waiting. */
#include "daemon/dispatch/delivery/latest.h"

#include "daemon/dispatch/delivery/releases.h"

/* Takes the letter back, or learns that the consumer has it. */
static void withdraw(struct dispatch *dispatch, struct seat *seat)
{
    struct client *client = seat->client;

    if (!mailbox_withdraw(&client->link.memory->mailbox)) {
        /* It released its last frame before it took this one, so that release can be seen now. */
        consumer_receive(dispatch, client);
        if (seat_has_letter(seat)) {
            if (seat->taken_slot != NO_SLOT) {
                client_fault(client, "it took a second frame from its mailbox");
                stream_release_latest(client->stream, seat->taken_slot);
            }
            seat->taken_slot = seat->letter.frame.slot;
            seat->received++;
        }
        seat->letter = (struct letter){0};
        seat->cell ^= 1;
    }
    seat->posted = false;
}

/* What a descriptor that the consumer will never see adds to the next one's `missed`. */
static uint64_t pass_over(struct seat *seat, struct descriptor *descriptor)
{
    if (descriptor->kind == DESCRIPTOR_NONE)
        return 0;
    if (descriptor->kind == DESCRIPTOR_FRAME) {
        stream_release_latest(seat->client->stream, descriptor->slot);
        seat->missed++;
    }
    descriptor->kind = DESCRIPTOR_NONE;
    return descriptor_frames(*descriptor);
}

void latest_offer(struct dispatch *dispatch, struct seat *seat, const struct descriptor *descriptor)
{
    struct letter *letter = &seat->letter;

    if (seat->posted)
        withdraw(dispatch, seat);
    struct descriptor offer = descriptor_since(descriptor, seat->seen);

    offer.missed += seat->unreported + pass_over(seat, &letter->end);
    seat->unreported = 0;
    if (offer.kind == DESCRIPTOR_FRAME) {
        offer.missed += pass_over(seat, &letter->frame);
        seat->client->stream->slots[offer.slot].latest++;
        letter->frame = offer;
    } else {
        letter->end = offer;
    }
}

void latest_post(struct client *client)
{
    struct seat *seat = client->seat;

    if (seat->posted || (!seat_has_letter(seat) && seat->letter.end.kind == DESCRIPTOR_NONE))
        return;
    mailbox_post(&client->link.memory->mailbox, seat->cell, &seat->letter);
    seat->posted = client->wake = true;
}

void latest_detach(struct stream *stream, struct seat *seat)
{
    if (seat->taken_slot != NO_SLOT)
        stream_release_latest(stream, seat->taken_slot);
    if (seat_has_letter(seat))
        stream_release_latest(stream, seat->letter.frame.slot);
}
