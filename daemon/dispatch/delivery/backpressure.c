/* Works out who holds a stream back. */
#include "daemon/dispatch/delivery/backpressure.h"

#include "daemon/dispatch/core/group.h"

static bool out_of_marks(const struct stream *stream)
{
    if (stream->intake)
        return stream->intake->producer && stream->intake->mark == NO_SLOT;
    return stream->marks_busy == UINT64_MAX;
}

bool stream_is_held(const struct stream *stream)
{
    if (out_of_marks(stream))
        return true;
    if (stream->intake)
        return !pool_available(&stream->pool) && intake_lacks_slot(stream->intake);
    return !pool_available(&stream->pool) && !stream->pool.in_jobs;
}

uint32_t stream_most_held(const struct stream *stream, bool only_awaited)
{
    uint32_t most = 0;

    FOR_EACH_BIT (index, stream->lossless)
        if (!only_awaited || stream->subscribers[index].awaited[0])
            most = (uint32_t)max_u64(most, stream->subscribers[index].held);
    for (uint32_t i = 0; i < stream->reader_count; i++)
        most = (uint32_t)max_u64(most, pipeline_backlog(stream->readers[i]));
    return most;
}

/* Whoever has so many frames holds the stream back. */
static uint64_t most_held(const struct stream *stream)
{
    return max_u64(stream_most_held(stream, false),
                   stream->intake && stream->intake->pins ? stream->intake->pins : 1);
}

uint32_t stream_holders(const struct stream *stream)
{
    uint32_t holding = stream->lossless;

    if (!stream_is_held(stream))
        return 0;
    if (out_of_marks(stream)) {
        for (uint32_t mark = 0; mark < STREAM_MARKS; mark++)
            holding &= stream->slots[stream->pool.shape.count + mark].lossless;
        return holding;
    }
    uint64_t most = most_held(stream);

    FOR_EACH_BIT (index, stream->lossless)
        if (stream->subscribers[index].held < most)
            holding &= ~(UINT32_C(1) << index);
    return holding;
}

bool pipeline_holds_input(const struct pipeline *pipeline)
{
    if (out_of_marks(pipeline->input))
        return pipeline->queue.queued - pipeline->queue.retired - pipeline->queue.frames ==
               STREAM_MARKS;
    return stream_is_held(pipeline->input) &&
           pipeline_backlog(pipeline) >= most_held(pipeline->input);
}
