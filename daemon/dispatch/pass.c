/* One pass of the dispatcher over all that it owns, and what it does between two. */
#include "daemon/dispatch/dispatch.h"

#include "common/base/clock.h"
#include "daemon/dispatch/delivery/shedding.h"
#include "daemon/dispatch/jobs/retire.h"
#include "daemon/dispatch/jobs/schedule.h"

#define TICK_NS (20 * NS_PER_MS)
#define EARLY_NS (RHYTHM_JITTER_NS / 4) /* by which those who are roused should be awake */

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
    schedule_tickets(dispatch);
    if (now_ns >= dispatch->next_tick_ns)
        tick(dispatch);
    clients_send(dispatch);
    return dispatch->progress;
}

uint64_t dispatch_next_pass_ns(const struct dispatch *dispatch)
{
    uint64_t until_ns = dispatch->now_ns + DISPATCH_MAX_SLEEP_NS;

    FOR_EACH_ENGINE (engine, dispatch)
        if (engine->next_test_ns > dispatch->now_ns)
            until_ns = min_u64(until_ns, engine->next_test_ns);
    FOR_EACH_PIPELINE (pipeline, dispatch)
        if (pipeline->gathers_until_ns > dispatch->now_ns)
            until_ns = min_u64(until_ns, pipeline->gathers_until_ns);
    return until_ns;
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

void dispatch_take_events(struct dispatch *dispatch, void *events)
{
    struct events *taken = events;

    taken->count = dispatch->events.count;
    memcpy(taken->items, dispatch->events.items, taken->count * sizeof *taken->items);
    dispatch->events.count = 0;
}

/* The workers are those that the scheduler takes first while all are idle. */
static void rouse(struct dispatch *dispatch, struct stream *stream)
{
    uint32_t jobs = stream->intake ? stream->intake->pipeline_count : 0;

    stream->rhythm.roused = true;
    FOR_EACH_BIT (index, stream->lossless)
        if (stream->subscribers[index].client)
            stream->subscribers[index].client->wake = true;
    for (uint32_t job = 0; dispatch->engine_count && job < jobs; job++) {
        struct engine_link *engine = dispatch->engines[job % dispatch->engine_count];
        struct worker *worker =
            &engine->workers[job / dispatch->engine_count % engine_regulars(engine)];

        if (!worker_load(worker))
            worker->unposted = 1;
    }
}

uint64_t dispatch_prewake(struct dispatch *dispatch, uint64_t waking_ns)
{
    uint64_t watch_ns = UINT64_MAX;

    FOR_EACH_STREAM (stream, dispatch) {
        uint64_t due_ns = rhythm_due_ns(&stream->rhythm);

        if (!due_ns || dispatch->now_ns > due_ns + RHYTHM_JITTER_NS)
            continue;
        uint64_t rouse_ns = due_ns - EARLY_NS - waking_ns;

        if (dispatch->now_ns >= rouse_ns && !stream->rhythm.roused)
            rouse(dispatch, stream);
        watch_ns = min_u64(watch_ns, rouse_ns - waking_ns);
    }
    return watch_ns;
}
