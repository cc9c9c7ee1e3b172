/* Hands a stream's frames and end marks to its consumers and pipelines. */
#include "daemon/dispatch/delivery/publish.h"

#include "daemon/dispatch/delivery/consumers.h"
#include "daemon/dispatch/delivery/subscriber.h"

/* ---- A latest consumer's mailbox ---- */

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

/* A latest consumer never keeps more than two slots: one taken, and one waiting. */
static void latest_offer(struct dispatch *dispatch, struct subscriber *subscriber,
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
        subscriber_tell_times(subscriber, &offer);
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

/* ---- Publishing ---- */

static void advance(struct dispatch *dispatch, struct stream *stream, const struct slot *slot)
{
    const struct descriptor *descriptor = &slot->descriptor;

    if (descriptor->kind != DESCRIPTOR_FRAME) {
        stream->last_end = descriptor->kind;
        stream->position = (struct position){SEQUENCE_END, descriptor->session};
        return;
    }
    stream->position = (struct position){descriptor_next(descriptor), descriptor->session};
    stream->counts.frames++;
    stream->held_since_ns = 0; /* whoever has this frame is not to blame for an earlier hold */
    meter_add(&stream->meter, stream_frame_bytes(stream, descriptor),
              dispatch->now_ns - slot->committed_ns);
    rhythm_add(&stream->rhythm, stream->intake ? slot->committed_ns : dispatch->now_ns);
}

/* Those of `subscribers` that did not have the descriptor from an earlier daemon. */
static inline uint32_t subscribers_lacking(struct stream *stream, uint32_t subscribers,
                                           const struct descriptor *descriptor)
{
    FOR_EACH_BIT (index, subscribers) {
        struct subscriber *subscriber = &stream->subscribers[index];

        if (descriptor_precedes(descriptor, subscriber->floor) &&
            subscriber_has_seen(subscriber, descriptor))
            subscribers &= ~(UINT32_C(1) << index);
    }
    return subscribers;
}

static void pin(struct intake *intake, struct slot *slot)
{
    slot->pipelines++;
    if (!intake->pins++)
        intake->oldest_pin = slot->descriptor.slot;
}

void stream_publish(struct dispatch *dispatch, struct stream *stream,
                    const struct descriptor *published, uint64_t committed_ns)
{
    struct slot *slot = &stream->slots[published->slot];
    const struct descriptor *descriptor = &slot->descriptor;

    descriptor_copy(&slot->descriptor, published, stream->last_end);
    slot->committed_ns = min_u64(committed_ns, dispatch->now_ns);
    slot->lossless = subscribers_lacking(stream, stream->lossless, published);
    slot->with_producer = slot->in_doubt = false;
    advance(dispatch, stream, slot);
    stream_enlist(stream, descriptor->slot);

    FOR_EACH_BIT (index, slot->lossless)
        subscriber_offer(&stream->subscribers[index], descriptor);
    FOR_EACH_BIT (index, subscribers_lacking(stream, stream->evicted, descriptor)) {
        struct subscriber *subscriber = &stream->subscribers[index];

        subscriber->unreported +=
            descriptor_frames(descriptor_since(descriptor, subscriber->floor));
        if (descriptor->kind == DESCRIPTOR_FRAME) {
            stream->counts.dropped_frames++;
            stream->last_loss_ns = dispatch->now_ns;
        }
    }
    FOR_EACH_BIT (index, subscribers_lacking(stream, stream->latest, descriptor))
        latest_offer(dispatch, &stream->subscribers[index], descriptor);
    FOR_EACH_READER (reader, stream)
        slot->pipelines += pipeline_offer(reader, descriptor);
    if (stream->intake && stream->intake->pins_frames)
        pin(stream->intake, slot);
    stream_discard_if_unread(stream, descriptor->slot);
    dispatch->progress = true;
}
