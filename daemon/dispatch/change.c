/* Changes the streams between two frames, all at once or not at all. */
#include "daemon/dispatch/rules.h"

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) was_ = (a);                                                                  \
        (a) = (b);                                                                                 \
        (b) = was_;                                                                                \
    } while (0)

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

void dispatch_begin_change(struct dispatch *dispatch, const struct dispatch *next)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];
        const struct stream *successor = counterpart(next, pipeline->output);

        pipeline->changing = !successor || successor->pipeline->plan != pipeline->plan;
        /* Frames in memory that is being given up must all be processed first. */
        if (pipeline->changing && !moves(pipeline->input, next))
            pipeline->pause_at = pipeline->queued;
    }
}

void dispatch_cancel_change(struct dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        dispatch->pipelines[i]->changing = false;
        dispatch->pipelines[i]->pause_at = UINT64_MAX;
    }
}

/* Frames that a held pipeline has not begun get the new recipe, unless it cannot read them. */
static bool is_at_rest(const struct dispatch *dispatch, const struct pipeline *pipeline,
                       const struct dispatch *next)
{
    bool leaves = leaves_input(pipeline, next);

    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        if (dispatch->engines[i]->tested == pipeline)
            return false;
    if ((leaves || moves(pipeline->input, next)) && pipeline_has(pipeline, pipeline->planned))
        return false;
    return pipeline->first_job == pipeline->next_job &&
           (!pipeline->run_lines || pool_available(&pipeline->output->pool)) &&
           (!leaves || pipeline->output->marks_busy != UINT64_MAX);
}

static int check_stream(const struct dispatch *dispatch, const struct stream *stream,
                        const struct dispatch *next, struct error *why)
{
    const struct client *producer = stream->intake ? stream->intake->producer : NULL;

    if (producer && moves(stream, next))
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
    return seats_check(stream, counterpart(next, stream), why);
}

static void take_memory(struct stream *stream, struct stream *successor)
{
    SWAP(stream->pool, successor->pool);
    SWAP(stream->slots, successor->slots);
    SWAP(stream->scratch, successor->scratch);
    stream->geometry = successor->geometry;
    stream->max_latest = successor->max_latest;
}

static void forgive_pipeline(struct pipeline *pipeline)
{
    if (pipeline->disabled) /* the frames lost meanwhile were a gap */
        pipeline->cursor = (struct cursor){.carry_slot = pipeline->cursor.carry_slot};
    pipeline->disabled = false;
    pipeline->failures_in_a_row = 0;
}

static void take_recipe(struct dispatch *dispatch, struct pipeline *pipeline,
                        struct pipeline *successor)
{
    if (pipeline->retired == pipeline->queued) { /* else its input, and so its length, stays */
        SWAP(pipeline->queue, successor->queue);
        SWAP(pipeline->queue_length, successor->queue_length);
    }
    SWAP(pipeline->carry, successor->carry);
    SWAP(pipeline->sums, successor->sums);
    SWAP(pipeline->run, successor->run);
    pipeline->recipe = successor->recipe;
    pipeline->plan = successor->plan;
    pipeline->max_jobs = successor->max_jobs;
    pipeline->max_parts = successor->max_parts;
    pipeline->cursor = (struct cursor){0};
    forgive_pipeline(pipeline);
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        dispatch->engines[i]->records[pipeline->number].test_ns = 0;
}

/* The last things that the old settings publish. */
static void wind_up(struct dispatch *dispatch, const struct dispatch *next)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        if (pipeline->changing)
            pipeline_flush_run(dispatch, pipeline);
        if (leaves_input(pipeline, next)) {
            pipeline_leave_input(dispatch, pipeline);
            pipeline->input = NULL;
        }
    }
    clients_send(dispatch);
}

static void update_stream(struct dispatch *dispatch, struct stream *stream,
                          struct stream *successor)
{
    if (successor)
        seats_await(stream, successor);
    if (!successor || successor->pool.data != stream->pool.data) {
        seats_move(dispatch, stream, successor);
        if (successor)
            take_memory(stream, successor);
    }
    if (!successor)
        return;
    stream->generation = successor->generation;
    stream->hold_timeout_ns = successor->hold_timeout_ns;
    if (stream->pipeline && stream->pipeline->changing)
        take_recipe(dispatch, stream->pipeline, successor->pipeline);
}

/* A pipeline that is new to an input starts at its next frame, perhaps in mid-session. */
static void join_input(struct pipeline *pipeline, struct stream *input)
{
    pipeline->input = input;
    pipeline->output->session = input->session;
    pipeline->output->sequence = input->sequence;
    pipeline->pending = (struct descriptor){
        .kind = input->session ? DESCRIPTOR_FRAME : DESCRIPTOR_NONE,
        .session = input->session,
        .sequence = input->sequence - 1,
    };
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
            join_input(pipeline, input);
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
}

int dispatch_commit_change(struct dispatch *dispatch, struct dispatch *next, bool forgive,
                           struct error *why)
{
    for (uint32_t i = 0; i < dispatch->stream_count; i++) {
        int rc = check_stream(dispatch, dispatch->streams[i], next, why);

        if (rc < 0)
            return rc;
    }
    wind_up(dispatch, next);
    for (uint32_t i = 0; i < dispatch->stream_count; i++)
        update_stream(dispatch, dispatch->streams[i], counterpart(next, dispatch->streams[i]));
    relist(dispatch, next);
    dispatch_cancel_change(dispatch);
    for (uint32_t i = 0; forgive && i < dispatch->pipeline_count; i++) {
        forgive_pipeline(dispatch->pipelines[i]);
        dispatch->pipelines[i]->doubt = (struct doubt){0};
    }
    return 0;
}
