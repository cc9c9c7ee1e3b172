/* One pass of the dispatcher over all that it owns, and its orderly stop. */
#include "daemon/dispatch/dispatch.h"

#include "common/base/clock.h"
#include "daemon/dispatch/delivery/producers.h"
#include "daemon/dispatch/delivery/shedding.h"
#include "daemon/dispatch/delivery/verify.h"
#include "daemon/dispatch/jobs/retire.h"
#include "daemon/dispatch/jobs/schedule.h"
#include "daemon/dispatch/jobs/selftests.h"

#define TICK_NS (20 * NS_PER_MS)

/* The daemon itself was stopped, or the machine suspended. Others may have been too. */
static void excuse_pause(struct dispatch *dispatch, uint64_t now_ns)
{
    FOR_EACH_ENGINE (engine, dispatch)
        for (uint32_t worker = 0; worker < engine->worker_count; worker++)
            engine->workers[worker].since_ns = now_ns;
    FOR_EACH_STREAM (stream, dispatch)
        stream->held_since_ns = 0;
}

static void tick(struct dispatch *dispatch)
{
    dispatch->next_tick_ns = dispatch->now_ns + TICK_NS;
    for (uint32_t i = dispatch->engine_count; i-- > 0;)
        engine_watch(dispatch, dispatch->engines[i]);
    FOR_EACH_STREAM (stream, dispatch) {
        shed_at_timeout(dispatch, stream);
        meter_tick(&stream->meter, dispatch->now_ns);
    }
}

bool dispatch_pass(struct dispatch *dispatch, uint64_t now_ns)
{
    if (now_ns - dispatch->now_ns > 4 * DISPATCH_MAX_SLEEP_NS)
        excuse_pause(dispatch, now_ns);
    dispatch->now_ns = now_ns;
    dispatch->progress = false;
    if (dispatch->closed)
        return false;

    clients_receive(dispatch);
    /* Backwards, since an engine that ends gives its place to the last. */
    for (uint32_t i = dispatch->engine_count; i-- > 0;)
        engine_receive(dispatch, dispatch->engines[i]);
    FOR_EACH_PIPELINE (pipeline, dispatch)
        pipeline_retire(dispatch, pipeline);
    for (uint32_t i = 0; i < dispatch->stream_count && dispatch->streams[i]->intake; i++)
        shed_laggards(dispatch, dispatch->streams[i]);
    FOR_EACH_ENGINE (engine, dispatch)
        self_test_schedule(dispatch, engine);
    schedule_jobs(dispatch);
    if (now_ns >= dispatch->next_tick_ns)
        tick(dispatch);
    clients_send(dispatch);
    return dispatch->progress;
}

void dispatch_set_asleep(struct dispatch *dispatch, bool asleep)
{
    FOR_EACH_CLIENT (client, dispatch)
        sleeper_set(&client->link.memory->daemon_asleep, asleep);
    FOR_EACH_ENGINE (engine, dispatch)
        sleeper_set(&engine->board->daemon_asleep, asleep);
    if (asleep)
        sleeper_fence();
}

/* Producers stay, to learn which of their frames are safe. Later commits go to the successor. */
void dispatch_stop(struct dispatch *dispatch)
{
    FOR_EACH_CLIENT (client, dispatch)
        if (client->role == ROLE_PRODUCER)
            producer_receive(dispatch, client);
    dispatch->stopping = true;
}

/* No slot is freed, since consumers go on reading, and the checkpoint keeps every client. */
void dispatch_close(struct dispatch *dispatch)
{
    if (dispatch->closed)
        return;
    dispatch->stopping = true;
    clients_send(dispatch);
    while (dispatch->client_count) {
        verify_close(dispatch, dispatch->clients[0]);
        client_remove(dispatch, dispatch->clients[0], LINK_CLOSED);
    }
    dispatch->closed = true;
}

/* Whether a seat has yet to learn how some frames ended, unless it closed without waiting to. */
static bool is_owed_an_end(const struct stream *stream, uint32_t seat)
{
    const struct slot *marks = &stream->slots[stream->pool.shape.count];

    for (const struct slot *mark = marks; mark < marks + STREAM_MARKS; mark++)
        if (mark->seats >> seat & 1 && mark->descriptor.sequence &&
            mark->descriptor.session != stream->seats[seat].left_session)
            return true;
    return false;
}

uint64_t dispatch_unfinished(const struct dispatch *dispatch, const struct stream *stream)
{
    struct pipeline *pipeline = stream->pipeline;
    uint64_t kept = 0;

    FOR_EACH_BIT (seat, stream->lossless_seats)
        if (seat_is_absent(&stream->seats[seat]))
            kept = max_u64(kept, max_u64(stream->seats[seat].held, is_owed_an_end(stream, seat)));
    if (!pipeline)
        return kept;
    /* An end mark that waits, and an open run, count as one each. So does a self-test alone. */
    return max_u64(kept + pipeline->queue.queued - pipeline->queue.retired +
                       (pipeline->average.lines > 0),
                   !pipeline_verify(dispatch, pipeline));
}

bool dispatch_leaves_work(const struct dispatch *dispatch)
{
    FOR_EACH_STREAM (stream, dispatch) {
        FOR_EACH_BIT (index, stream->lossless_seats | stream->evicted_seats)
            if (!position_equal(stream->seats[index].need, stream_input(stream)->position))
                return true;
        if (stream->intake && stream->intake->producer)
            return true;
    }
    return false;
}
