/* Wakes the workers and consumers of a steady stream just ahead of its next frame. */
#include "daemon/dispatch/dispatch.h"

#include "daemon/dispatch/core/state.h"

#define EARLY_NS (RHYTHM_JITTER_NS / 4) /* by which those who are roused should be awake */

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
