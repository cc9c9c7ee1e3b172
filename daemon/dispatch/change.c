/* Changes the streams between two frames, all at once or not at all. */
#include "daemon/dispatch/dispatch.h"

#include "daemon/dispatch/delivery/checkpointing.h"
#include "daemon/dispatch/delivery/generations.h"
#include "daemon/dispatch/delivery/verify.h"
#include "daemon/dispatch/jobs/retire.h"
#include "daemon/dispatch/jobs/switchover.h"
#include "daemon/dispatch/migrate.h"

/* The stream of the same name and kind, or NULL. */
static struct stream *counterpart(const struct dispatch *among, const struct stream *stream)
{
    for (uint32_t i = 0; i < among->stream_count; i++)
        if (!among->streams[i]->intake == !stream->intake &&
            strcmp(among->streams[i]->name, stream->name) == 0)
            return among->streams[i];
    return NULL;
}

/* Whether a stream's memory is given up, for new memory or for good. */
static bool moves(const struct stream *stream, const struct dispatch *next)
{
    const struct stream *successor = counterpart(next, stream);

    return !successor || successor->pool.data != stream->pool.data;
}

static bool leaves_input(const struct pipeline *pipeline, const struct dispatch *next)
{
    const struct stream *successor = counterpart(next, pipeline->output);

    return !successor || strcmp(successor->pipeline->input->name, pipeline->input->name) != 0;
}

/* Whether frames that wait in it cannot be had afterwards. */
static bool loses_frames(const struct stream *stream, const struct dispatch *next)
{
    return moves(stream, next) && !stream_is_copied(stream, counterpart(next, stream));
}

/* Whether the same bytes will stand for other samples. */
static bool changes_meaning(const struct stream *input, const struct dispatch *next)
{
    const struct stream *successor = counterpart(next, input);

    return successor && successor->generation != generations_newest(input);
}

static bool has_new_version(const struct pipeline *pipeline, const struct dispatch *next)
{
    const struct stream *successor = counterpart(next, pipeline->output);
    const struct pipeline_version *last = pipeline->version;

    while (last->next)
        last = last->next;
    return !successor || successor->pipeline->version->plan != last->plan ||
           successor->generation != last->generation;
}

/* Whether its frames so far can keep their plans, and the new one can wait behind them. */
static bool can_defer(const struct pipeline *pipeline, const struct dispatch *next)
{
    return (pipeline->version->next || changes_meaning(pipeline->input, next)) &&
           !leaves_input(pipeline, next) && !moves(pipeline->input, next) &&
           !moves(pipeline->output, next);
}

/* Frames that are about to lose their memory or their meaning must all be processed first. */
static bool must_drain(const struct pipeline *pipeline, const struct dispatch *next)
{
    return loses_frames(pipeline->input, next) || changes_meaning(pipeline->input, next);
}

void dispatch_begin_change(struct dispatch *dispatch, const struct dispatch *next)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        pipeline->changing = has_new_version(pipeline, next) && !can_defer(pipeline, next);
        if (pipeline->changing && must_drain(pipeline, next))
            pipeline->input->intake->paused = true;
        else if (pipeline->changing)
            pipeline->queue.pause_at = pipeline->queue.queued;
    }
}

void dispatch_cancel_change(struct dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->stream_count; i++) {
        struct stream *stream = dispatch->streams[i];

        if (stream->intake) {
            stream->intake->paused = false;
        } else {
            stream->pipeline->changing = false;
            stream->pipeline->queue.pause_at = UINT64_MAX;
        }
    }
}

/* Whether results will differ, so that no window or run can go on. */
static bool cuts_run(const struct pipeline *pipeline, const struct dispatch *next)
{
    const struct stream *successor = counterpart(next, pipeline->output);

    return !successor || successor->generation != pipeline->output->generation;
}

/* Frames that a held pipeline has not begun get the new recipe, unless they must not. */
static bool is_at_rest(const struct dispatch *dispatch, struct pipeline *pipeline,
                       const struct dispatch *next)
{
    bool leaves = leaves_input(pipeline, next);

    if (must_drain(pipeline, next) && !intake_is_current(pipeline->input))
        return false;
    if (pipeline->version->next || jobs_count(&pipeline->jobs) ||
        ((leaves || must_drain(pipeline, next)) && pipeline_has(pipeline, pipeline->queue.planned)))
        return false;
    if ((leaves && pipeline->output->marks_busy == UINT64_MAX) ||
        ((leaves || moves(pipeline->output, next)) && !pipeline_verify(dispatch, pipeline)))
        return false;
    return !pipeline_is_tested(dispatch, pipeline) &&
           (!pipeline->average.lines || !cuts_run(pipeline, next) ||
            pool_available(&pipeline->output->pool));
}

static int check_stream(const struct dispatch *dispatch, const struct stream *stream,
                        const struct dispatch *next, struct error *why)
{
    const struct client *producer = stream->intake ? stream->intake->producer : NULL;

    if (producer && loses_frames(stream, next))
        return error_set(why, -EBUSY,
                         "input %s has a producer, %s (process %d); stop it before changing the "
                         "input's geometry or slots, or removing it",
                         stream->name, producer->identity.name, producer->identity.pid);
    if (stream->pipeline && stream->pipeline->changing &&
        !is_at_rest(dispatch, stream->pipeline, next))
        return error_set(why, -EAGAIN,
                         "pipeline %s cannot finish the frames that it has; status shows who holds "
                         "it back",
                         stream->name);
    return migrate_check(stream, counterpart(next, stream), why);
}

static int check_versions(const struct dispatch *dispatch, const struct dispatch *next,
                          struct error *why)
{
    uint32_t waiting = 0;

    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        const struct pipeline *pipeline = dispatch->pipelines[i];

        waiting += !pipeline->changing && has_new_version(pipeline, next);
        for (const struct pipeline_version *each = pipeline->version->next; each; each = each->next)
            waiting++;
    }
    for (uint32_t i = 0; i < dispatch->stream_count && dispatch->streams[i]->intake; i++)
        waiting = (uint32_t)max_u64(waiting, dispatch->streams[i]->intake->turn_count + 1);
    if (waiting <= LIMIT_EDITIONS)
        return 0;
    return error_set(why, -EAGAIN,
                     "frames from before the last %d changes still wait; status shows who holds "
                     "them back",
                     LIMIT_EDITIONS);
}

static void give_version(struct dispatch *dispatch, struct pipeline *pipeline,
                         const struct dispatch *next)
{
    struct pipeline *successor = counterpart(next, pipeline->output)->pipeline;

    pipeline_add_version(dispatch, pipeline, successor->version,
                         changes_meaning(pipeline->input, next) ? counterpart(next, pipeline->input)
                                                                : NULL);
    successor->version = NULL;
    if (!pipeline->changing)
        return;
    pipeline_take_version(dispatch, pipeline);
    if (queue_is_empty(&pipeline->queue)) { /* else its input, and so its length, stays */
        SWAP(pipeline->queue.entries, successor->queue.entries);
        SWAP(pipeline->queue.length, successor->queue.length);
    }
}

/* The last things that the old settings publish. */
static void wind_up(struct dispatch *dispatch, const struct dispatch *next)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        if (pipeline->changing && cuts_run(pipeline, next))
            pipeline_flush_run(dispatch, pipeline);
        if (leaves_input(pipeline, next))
            pipeline_leave_input(dispatch, pipeline);
    }
    clients_send(dispatch);
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        if (!counterpart(next, pipeline->output))
            continue;
        if (has_new_version(pipeline, next))
            give_version(dispatch, pipeline, next);
        if (leaves_input(pipeline, next))
            pipeline->input = NULL;
    }
}

static void update_stream(struct dispatch *dispatch, struct stream *stream,
                          struct stream *successor)
{
    if (successor)
        migrate_wait_for(stream, successor);
    if (!successor || successor->pool.data != stream->pool.data)
        migrate_memory(dispatch, stream, successor);
    if (!successor)
        return;
    stream->hold_timeout_ns = successor->hold_timeout_ns;
    if (stream->intake)
        generations_add(dispatch, stream, successor);
}

static void number_pipeline(struct dispatch *dispatch, struct pipeline *pipeline, uint64_t *numbers)
{
    pipeline->number = __builtin_ctzll(~*numbers);
    *numbers |= UINT64_C(1) << pipeline->number;
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        dispatch->engines[i]->records[pipeline->number] = (struct record){0};
}

/* Streams that stay keep their identity, and take the order of `next`, which gets the rest. */
static void relist(struct dispatch *dispatch, struct dispatch *next)
{
    struct stream *streams[LIMIT_STREAMS];
    struct stream *inputs[LIMIT_STREAMS] = {0}; /* for the pipelines that are new to them */
    uint64_t numbers = 0;
    uint32_t count = next->stream_count;

    for (uint32_t i = 0; i < count; i++) {
        struct stream *staying = counterpart(dispatch, next->streams[i]);

        streams[i] = staying ? staying : next->streams[i];
        if (staying && staying->pipeline)
            numbers |= UINT64_C(1) << staying->pipeline->number;
        if (streams[i]->intake)
            streams[i]->intake->pipeline_count = 0;
    }
    dispatch->pipeline_count = dispatch->next_pipeline = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct pipeline *pipeline = streams[i]->pipeline;
        bool is_new = streams[i] == next->streams[i];

        if (!pipeline)
            continue;
        struct stream *input = streams[next->streams[i]->pipeline->input->index];

        if (is_new)
            number_pipeline(dispatch, pipeline, &numbers);
        if (is_new || !pipeline->input)
            inputs[i] = input;
        input->intake->pipelines[input->intake->pipeline_count++] = pipeline;
        dispatch->pipelines[dispatch->pipeline_count++] = pipeline;
    }
    /* Each old stream is either removed, or has a counterpart that is no longer needed. */
    struct stream *leftovers[LIMIT_STREAMS];

    for (uint32_t i = 0; i < dispatch->stream_count; i++) {
        struct stream *spare = counterpart(next, dispatch->streams[i]);

        leftovers[i] = spare ? spare : dispatch->streams[i];
    }
    next->stream_count = dispatch->stream_count;
    memcpy(next->streams, leftovers, next->stream_count * sizeof(struct stream *));
    dispatch->stream_count = count;
    for (uint32_t i = 0; i < count; i++) {
        dispatch->streams[i] = streams[i];
        streams[i]->index = i;
    }
    checkpoint_list_streams(dispatch);
    for (uint32_t i = 0; i < count; i++)
        if (inputs[i])
            pipeline_join(streams[i]->pipeline, inputs[i]);
}

int dispatch_commit_change(struct dispatch *dispatch, struct dispatch *next, bool forgive,
                           struct error *why)
{
    int rc = check_versions(dispatch, next, why);

    for (uint32_t i = 0; rc == 0 && i < dispatch->stream_count; i++)
        rc = check_stream(dispatch, dispatch->streams[i], next, why);
    if (rc < 0)
        return rc;
    wind_up(dispatch, next);
    for (uint32_t i = 0; i < dispatch->stream_count; i++)
        update_stream(dispatch, dispatch->streams[i], counterpart(next, dispatch->streams[i]));
    relist(dispatch, next);
    dispatch_cancel_change(dispatch);
    for (uint32_t i = 0; forgive && i < dispatch->stream_count && dispatch->streams[i]->intake; i++)
        dispatch->streams[i]->intake->is_abandoned = false;
    for (uint32_t i = 0; forgive && i < dispatch->pipeline_count; i++) {
        pipeline_forgive(dispatch->pipelines[i]);
        dispatch->pipelines[i]->blame.doubt_is_new = false;
    }
    return 0;
}

bool dispatch_change_awaits_engine(struct dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct jobs *jobs = &dispatch->pipelines[i]->jobs;

        if (dispatch->pipelines[i]->changing && jobs_count(jobs) &&
            jobs_at(jobs, jobs->first)->state == JOB_RUNNING)
            return true;
    }
    return false;
}

bool dispatch_uses_plan(const struct dispatch *dispatch, uint32_t plan)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++)
        for (const struct pipeline_version *each = dispatch->pipelines[i]->version; each;
             each = each->next)
            if (each->plan == plan)
                return true;
    return false;
}
