/* Takes engines' receipts, watches their deadlines, and recovers the jobs of one that goes down. */
#include "daemon/dispatch/rules.h"

#define SELF_TEST_SHARE 400 /* tests take one part in this many of one worker's time, at most */

void doubt_extend(struct doubt *doubt, struct doubt more)
{
    uint64_t frames = doubt->frames + more.frames;

    /* The second of two engines to fail may have been the first to go wrong. */
    if (!doubt->frames || (more.frames && more.from_place < doubt->from_place))
        *doubt = more;
    doubt->frames = frames;
}

static uint64_t test_spacing(const struct dispatch *dispatch)
{
    return dispatch->self_test_interval_ns / max_u64(dispatch->pipeline_count, 1);
}

void dispatch_add_engine(struct dispatch *dispatch, struct engine *engine)
{
    for (uint32_t i = 0; i < engine->worker_count; i++) {
        engine->workers[i].tickets = ring_view(engine->board->desks[i].tickets, WORKER_DEPTH);
        engine->workers[i].receipts = ring_view(engine->board->desks[i].receipts, WORKER_DEPTH);
    }
    engine->next_test_ns = dispatch->now_ns + test_spacing(dispatch);
    dispatch->engines[dispatch->engine_count++] = engine;
}

static void pass_self_test(struct dispatch *dispatch, struct engine *engine,
                           const struct pipeline *pipeline, uint64_t duration_ns)
{
    struct record *record = &engine->records[pipeline->number];

    /* The quickest, so that one test held up by something else does not put off the next. */
    if (!record->test_ns || duration_ns < record->test_ns)
        record->test_ns = duration_ns;
    record->before_test = (struct doubt){0};
    engine->self_tests++;
    engine->tested = NULL;
    engine->next_test_ns =
        dispatch->now_ns + max_u64(test_spacing(dispatch), record->test_ns * SELF_TEST_SHARE);
}

static void finish_part(struct engine *engine, struct job *job)
{
    if (++job->parts_done < job->parts)
        return;
    job->state = JOB_DONE;
    engine->jobs--;
    engine->jobs_done++;
    engine->redoing = false;
}

static void take_receipts(struct dispatch *dispatch, struct engine *engine, struct worker *worker)
{
    struct receipt receipt;

    while (worker_load(worker)) {
        struct assignment done = worker->assignments[worker->receipts.cursor % WORKER_DEPTH];

        if (!ring_next(&worker->receipts, &receipt))
            return;
        engine->tickets--;
        worker->since_ns = dispatch->now_ns;
        dispatch->progress = true;
        if (done.job)
            finish_part(engine, done.job);
        else
            pass_self_test(dispatch, engine, done.pipeline, receipt.duration_ns);
    }
}

static bool has_unretired_jobs(struct dispatch *dispatch, const struct engine *engine)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        for (uint64_t number = pipeline->first_job; number != pipeline->next_job; number++)
            if (pipeline_job(pipeline, number)->engine == engine)
                return true;
    }
    return false;
}

void engine_receive(struct dispatch *dispatch, struct engine *engine)
{
    for (uint32_t i = 0; engine->tickets && i < engine->worker_count; i++)
        take_receipts(dispatch, engine, &engine->workers[i]);
    /* Read after the receipts, so that none that was written after a failure is published. */
    if (word_load(&engine->board->failed))
        dispatch_end_engine(dispatch, engine, ENGINE_FAILED);
    else if (engine->retiring && !engine->tickets && !has_unretired_jobs(dispatch, engine))
        dispatch_end_engine(dispatch, engine, ENGINE_RETIRED);
}

void engine_watch(struct dispatch *dispatch, struct engine *engine)
{
    for (uint32_t i = 0; i < engine->worker_count; i++) {
        const struct worker *worker = &engine->workers[i];
        uint64_t allowed_ns =
            worker->assignments[worker->receipts.cursor % WORKER_DEPTH].allowed_ns;

        if (worker_load(worker) && dispatch->now_ns - worker->since_ns > allowed_ns) {
            dispatch_end_engine(dispatch, engine, ENGINE_HUNG);
            return;
        }
    }
}

static void cast_doubt(struct dispatch *dispatch, struct engine *engine, struct pipeline *pipeline)
{
    struct record *record = &engine->records[pipeline->number];

    doubt_extend(&record->before_test, record->since_test);
    if (!record->before_test.frames)
        return;
    doubt_extend(&pipeline->doubt, record->before_test);
    pipeline_discard_run(dispatch, pipeline);
}

/* Jobs that it finished are redone too: they cannot have been published yet, and may be wrong. */
static void recall_jobs(struct engine *engine, struct pipeline *pipeline, bool strike)
{
    for (uint64_t number = pipeline->first_job; number != pipeline->next_job; number++) {
        struct job *job = pipeline_job(pipeline, number);

        if (job->engine != engine)
            continue;
        if (strike && job->state == JOB_RUNNING) {
            job->strikes++;
            job->struck_by = engine->id;
        }
        if (pipeline->sending == job)
            pipeline->sending = NULL;
        job_quarantine_slots(pipeline, job);
        job->state = JOB_TO_REDO;
        job->engine = NULL;
        pipeline->jobs_to_redo++;
    }
}

void dispatch_end_engine(struct dispatch *dispatch, struct engine *engine, enum engine_end end)
{
    if (engine->end != ENGINE_SERVING)
        return;
    uint64_t failure = word_load(&engine->board->failed);
    bool strike = engine->jobs == 1 && !engine->tested;
    uint32_t at = 0;

    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        if (failure == EBADMSG)
            cast_doubt(dispatch, engine, dispatch->pipelines[i]);
        recall_jobs(engine, dispatch->pipelines[i], strike);
    }
    while (dispatch->engines[at] != engine)
        at++;
    dispatch->engines[at] = dispatch->engines[--dispatch->engine_count];
    engine->end = failure ? ENGINE_FAILED : end;
    dispatch->owner_news = dispatch->progress = true;
}

void dispatch_engine_reaped(struct dispatch *dispatch, uint32_t engine, bool blameless)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++) {
        struct pipeline *pipeline = dispatch->pipelines[i];

        pool_pardon(&pipeline->output->pool, engine);
        pool_pardon(&pipeline->sums, engine);
        for (uint64_t number = pipeline->first_job; number != pipeline->next_job; number++) {
            struct job *job = pipeline_job(pipeline, number);

            if (blameless && job->struck_by == engine)
                job->strikes--;
        }
    }
}
