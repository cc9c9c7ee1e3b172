/* Who holds a stream back, for how long, and hold_timeout. */
#include "daemon/dispatch/rules.h"

#include "common/base/clock.h"

static bool out_of_marks(const struct stream *stream)
{
    if (stream->intake)
        return stream->intake->producer && stream->intake->mark == NO_SLOT;
    return stream->marks_busy == UINT64_MAX;
}

/* Whether the stream's writer lacks a slot, and can get none. */
static bool is_held(const struct stream *stream)
{
    if (out_of_marks(stream))
        return true;
    if (stream->intake)
        return !pool_available(&stream->pool) && intake_lacks_slot(stream->intake);
    return !pool_available(&stream->pool) && !stream->pool.in_jobs;
}

static uint32_t most_held(const struct stream *stream)
{
    uint32_t most = stream->intake && stream->intake->pins ? stream->intake->pins : 1;

    FOR_EACH_BIT (seat, stream->lossless_seats)
        most = (uint32_t)max_u64(most, stream->seats[seat].held);
    for (uint32_t i = 0; stream->intake && i < stream->intake->pipeline_count; i++)
        most = (uint32_t)max_u64(most, stream->intake->pipelines[i]->frames_queued);
    return most;
}

uint32_t dispatch_holding_seats(const struct stream *stream)
{
    uint32_t holding = stream->lossless_seats;

    if (!is_held(stream))
        return 0;
    if (out_of_marks(stream)) {
        for (uint32_t mark = 0; mark < STREAM_MARKS; mark++)
            holding &= stream->slots[stream->pool.shape.count + mark].seats;
        return holding;
    }
    uint32_t most = most_held(stream);

    FOR_EACH_BIT (seat, stream->lossless_seats)
        if (stream->seats[seat].held < most)
            holding &= ~(UINT32_C(1) << seat);
    return holding;
}

bool dispatch_pipeline_holds(const struct pipeline *pipeline)
{
    if (out_of_marks(pipeline->input))
        return pipeline->queued - pipeline->retired - pipeline->frames_queued == STREAM_MARKS;
    return is_held(pipeline->input) && pipeline->frames_queued >= most_held(pipeline->input);
}

void holds_watch(struct dispatch *dispatch, struct stream *stream)
{
    if (!is_held(stream)) {
        stream->held_since_ns = 0;
        return;
    }
    if (!stream->held_since_ns)
        stream->held_since_ns = dispatch->now_ns;
    if (!stream->hold_timeout_ns ||
        dispatch->now_ns - stream->held_since_ns < stream->hold_timeout_ns)
        return;
    FOR_EACH_BIT (index, dispatch_holding_seats(stream)) {
        if (stream->seats[index].client)
            client_fault(stream->seats[index].client, "it held %s back for %g s (hold_timeout)",
                         stream->name, (double)stream->hold_timeout_ns / NS_PER_S);
        seat_evict(dispatch, stream, index);
    }
}
