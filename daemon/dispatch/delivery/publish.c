/* Hands a stream's frames and end marks to its consumers and pipelines. */
#include "daemon/dispatch/delivery/publish.h"

#include "daemon/dispatch/delivery/latest.h"
#include "daemon/dispatch/delivery/subscriber.h"

static void advance(struct dispatch *dispatch, struct stream *stream, const struct slot *slot)
{
    const struct descriptor *descriptor = &slot->descriptor;

    if (descriptor->kind != DESCRIPTOR_FRAME) {
        stream->last_end = descriptor->kind;
        stream->position = (struct position){SEQUENCE_END, descriptor->session};
        return;
    }
    stream->position = (struct position){descriptor_next(descriptor), descriptor->session};
    stream->frames++;
    stream->held_since_ns = 0; /* whoever has this frame is not to blame for an earlier hold */
    meter_add(&stream->meter, geometry_bytes(&stream->geometry, descriptor->lines),
              dispatch->now_ns - slot->committed_ns);
    rhythm_add(&stream->rhythm, stream->intake ? slot->committed_ns : dispatch->now_ns);
}

/* Those of `seats` that did not have the descriptor from an earlier daemon. */
static inline uint32_t seats_lacking(struct stream *stream, uint32_t seats,
                                     const struct descriptor *descriptor)
{
    FOR_EACH_BIT (index, seats) {
        struct seat *seat = &stream->seats[index];

        if (descriptor_precedes(descriptor, seat->floor) && seat_has_seen(seat, descriptor))
            seats &= ~(UINT32_C(1) << index);
    }
    return seats;
}

static void pass_to_pipelines(struct stream *input, struct slot *slot)
{
    struct intake *intake = input->intake;

    FOR_EACH_PIPELINE (pipeline, intake) {
        if (descriptor_precedes(&slot->descriptor, pipeline->output->floor))
            continue;
        slot->pipelines++;
        queue_push(&pipeline->queue, &slot->descriptor);
        pipeline->output->produced += slot->descriptor.kind == DESCRIPTOR_FRAME;
    }
    if (!intake->pins_frames)
        return;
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
    slot->seats = seats_lacking(stream, stream->lossless_seats, published);
    slot->with_producer = slot->in_doubt = false;
    advance(dispatch, stream, slot);
    stream_enlist(stream, descriptor->slot);

    FOR_EACH_BIT (index, slot->seats)
        seat_offer(&stream->seats[index], descriptor);
    FOR_EACH_BIT (index, seats_lacking(stream, stream->evicted_seats, descriptor)) {
        struct seat *seat = &stream->seats[index];

        seat->unreported += descriptor_frames(descriptor_since(descriptor, seat->floor));
        if (descriptor->kind == DESCRIPTOR_FRAME) {
            stream->dropped_frames++;
            stream->last_loss_ns = dispatch->now_ns;
        }
    }
    FOR_EACH_BIT (index, seats_lacking(stream, stream->latest_seats, descriptor))
        latest_offer(dispatch, &stream->seats[index], descriptor);
    if (stream->intake)
        pass_to_pipelines(stream, slot);
    stream_discard_if_unread(stream, descriptor->slot);
    dispatch->progress = true;
}
