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

static void discard_if_unread(struct stream *stream, uint32_t slot)
{
    if (!stream->slots[slot].seats && !stream->slots[slot].pipelines)
        stream_discard(stream, slot);
}

void stream_release_seat(struct stream *stream, uint32_t slot, uint32_t seat)
{
    stream->slots[slot].seats &= ~(UINT32_C(1) << seat);
    stream->seats[seat].held -= !stream_is_mark(stream, slot);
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
    uint64_t committed_ns = min_u64(slot->committed_ns, dispatch->now_ns);

    if (descriptor->kind != DESCRIPTOR_FRAME) {
        stream->last_end = *descriptor;
        stream->session = 0;
        stream->sequence = 0;
        return;
    }
    stream->session = descriptor->session;
    stream->sequence = descriptor_next(descriptor);
    stream->frames++;
    stream->held_since_ns = 0; /* whoever has this frame is not to blame for an earlier hold */
    meter_add(&stream->meter, geometry_bytes(&stream->geometry, descriptor->lines),
              dispatch->now_ns - committed_ns);
    rhythm_add(&stream->rhythm, stream->intake ? committed_ns : dispatch->now_ns);
}

void stream_publish(struct dispatch *dispatch, struct stream *stream,
                    const struct descriptor *descriptor, uint64_t committed_ns)
{
    struct slot *slot = &stream->slots[descriptor->slot];
    uint32_t pipelines = stream->intake ? stream->intake->pipeline_count : 0;

    *slot = (struct slot){
        .descriptor = *descriptor,
        .order = stream->order++,
        .committed_ns = committed_ns,
        .seats = stream->lossless_seats,
        .pipelines = (uint8_t)pipelines,
    };
    slot->descriptor.previous_end = stream->last_end.kind;
    advance(dispatch, stream, slot);

    FOR_EACH_BIT (seat, stream->lossless_seats) {
        stream->seats[seat].held += descriptor->kind == DESCRIPTOR_FRAME;
        seat_offer(&stream->seats[seat], &slot->descriptor);
    }
    FOR_EACH_BIT (seat, stream->evicted_seats) {
        stream->seats[seat].unreported += descriptor->covers + descriptor->missed;
        if (descriptor->kind == DESCRIPTOR_FRAME) {
            stream->dropped_frames++;
            stream->last_loss_ns = dispatch->now_ns;
        }
    }
    FOR_EACH_BIT (seat, stream->latest_seats)
        latest_offer(dispatch, &stream->seats[seat], &slot->descriptor);
    for (uint32_t i = 0; i < pipelines; i++)
        pipeline_enqueue(stream->intake->pipelines[i], &slot->descriptor);
    discard_if_unread(stream, descriptor->slot);
    dispatch->progress = true;
}
