/* Hands a stream's frames and end marks to its readers, and frees each once all have let go. */
#include "daemon/dispatch/rules.h"

#include <assert.h>

uint32_t stream_take_mark(struct stream *stream)
{
    _Static_assert(STREAM_MARKS == 64, "a mark is a bit of a uint64_t");
    if (stream->marks_busy == UINT64_MAX)
        return NO_SLOT;
    uint32_t mark = __builtin_ctzll(~stream->marks_busy);

    stream->marks_busy |= UINT64_C(1) << mark;
    return stream->pool.shape.count + mark;
}

/* Ends the time that a slot counts against `slots`. Latest consumers may keep it longer. */
void stream_discard(struct stream *stream, uint32_t slot)
{
    stream->held_since_ns = 0;
    if (stream_is_mark(stream, slot)) {
        stream->marks_busy &= ~(UINT64_C(1) << (slot - stream->pool.shape.count));
        return;
    }
    pool_unbusy(&stream->pool);
    if (!stream->slots[slot].latest)
        pool_free(&stream->pool, slot);
}

/* Adds a slot to the end of the stream's list, and to what its seats keep. */
void stream_enlist(struct stream *stream, uint32_t slot)
{
    stream->slots[slot].older = stream->newest;
    stream->slots[slot].newer = NO_SLOT;
    *(stream->newest == NO_SLOT ? &stream->oldest : &stream->slots[stream->newest].newer) = slot;
    stream->newest = slot;
    FOR_EACH_BIT (index, stream->slots[slot].seats) {
        struct seat *seat = &stream->seats[index];

        if (!seat->kept++)
            seat->oldest = slot;
        seat->held += !stream_is_mark(stream, slot);
    }
}

static inline void discard_if_unread(struct stream *stream, uint32_t slot)
{
    const struct slot *state = &stream->slots[slot];

    if (state->seats || state->pipelines)
        return;
    *(state->older == NO_SLOT ? &stream->oldest : &stream->slots[state->older].newer) =
        state->newer;
    *(state->newer == NO_SLOT ? &stream->newest : &stream->slots[state->newer].older) =
        state->older;
    stream_discard(stream, slot);
}

/* What a seat keeps after `slot`, or NO_SLOT. */
uint32_t seat_after(const struct stream *stream, uint32_t index, uint32_t slot)
{
    do
        slot = stream->slots[slot].newer;
    while (slot != NO_SLOT && !(stream->slots[slot].seats >> index & 1));
    return slot;
}

void stream_release_seat(struct stream *stream, uint32_t slot, uint32_t index)
{
    struct seat *seat = &stream->seats[index];

    stream->slots[slot].seats &= ~(UINT32_C(1) << index);
    seat->held -= !stream_is_mark(stream, slot);
    if (--seat->kept && slot == seat->oldest)
        seat->oldest = seat_after(stream, index, slot);
    discard_if_unread(stream, slot);
}

void stream_release_pipeline(struct stream *stream, uint32_t slot)
{
    assert(stream->slots[slot].pipelines);
    stream->slots[slot].pipelines--;
    discard_if_unread(stream, slot);
}

void stream_release_latest(struct stream *stream, uint32_t slot)
{
    struct slot *state = &stream->slots[slot];

    assert(state->latest);
    if (--state->latest == 0 && !state->seats && !state->pipelines)
        pool_free(&stream->pool, slot);
}

void stream_count_loss(struct dispatch *dispatch, struct stream *stream, enum loss cause,
                       uint64_t frames)
{
    stream->lost[cause] += frames;
    if (frames)
        stream->last_loss_ns = dispatch->now_ns;
}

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

    for (uint32_t i = 0; i < intake->pipeline_count; i++) {
        if (descriptor_precedes(&slot->descriptor, intake->pipelines[i]->output->floor))
            continue;
        slot->pipelines++;
        pipeline_enqueue(intake->pipelines[i], &slot->descriptor);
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
    discard_if_unread(stream, descriptor->slot);
    dispatch->progress = true;
}
