/* When each engine tests itself: in a round, and at once where results wait to be verified. */
#include "daemon/dispatch/jobs/selftests.h"

#include "daemon/dispatch/jobs/workers.h"

/* The round takes one part in this many of one worker's time, at most. */
#define SELF_TEST_SHARE 400

uint64_t self_test_spacing(const struct dispatch *dispatch)
{
    return dispatch->self_test_interval_ns / max_u64(dispatch->pipeline_count, 1);
}

static void begin(struct dispatch *dispatch, struct engine_link *engine, struct worker *worker,
                  struct pipeline *pipeline)
{
    struct record *record = &engine->records[pipeline->number];
    struct ticket ticket = {.kind = TICKET_SELF_TEST, .plan = pipeline->version->plan};

    engine->tested = pipeline;
    doubt_extend(&record->before_test, record->since_test);
    record->since_test = (struct doubt){0};
    worker_assign(dispatch, engine, worker, &ticket,
                  (struct assignment){pipeline, .is_long = self_test_is_long(engine, pipeline)});
}

static void begin_if_asked(struct dispatch *dispatch, struct engine_link *engine)
{
    FOR_EACH_PIPELINE (pipeline, dispatch) {
        if (!doubt_begins_before(&engine->records[pipeline->number].since_test,
                                 pipeline->blame.verify_until) ||
            !engine_has_plan(engine, pipeline))
            continue;
        struct worker *worker = worker_choose(engine, self_test_is_long(engine, pipeline));

        if (worker) {
            begin(dispatch, engine, worker, pipeline);
            return;
        }
    }
}

/* Moves the engine's round of tests on to a pipeline that is running. NULL where none is. */
static struct pipeline *next_in_round(const struct dispatch *dispatch, struct engine_link *engine)
{
    for (uint32_t tried = 0; tried < dispatch->pipeline_count; tried++, engine->tests_begun++) {
        struct pipeline *pipeline =
            dispatch->pipelines[engine->tests_begun % dispatch->pipeline_count];

        if (!pipeline->blame.disabled && !pipeline->changing && engine_has_plan(engine, pipeline))
            return pipeline;
    }
    return NULL;
}

static bool begin_if_due(struct dispatch *dispatch, struct engine_link *engine)
{
    struct pipeline *pipeline =
        dispatch->now_ns < engine->next_test_ns ? NULL : next_in_round(dispatch, engine);

    if (!pipeline)
        return false;
    /* Every pipeline meets every worker in time, since each worker has plans of its own. */
    uint32_t workers =
        self_test_is_long(engine, pipeline) ? engine_regulars(engine) : engine->worker_count;
    struct worker *worker =
        &engine->workers[engine->tests_begun / dispatch->pipeline_count % workers];

    if (worker_load(worker) == WORKER_DEPTH)
        return false;
    engine->tests_begun++;
    engine->next_test_ns = UINT64_MAX;
    begin(dispatch, engine, worker, pipeline);
    return true;
}

/* Comes before jobs in a pass, so that no load can keep a test from its turn. */
void self_test_schedule(struct dispatch *dispatch, struct engine_link *engine)
{
    if (!engine->tested && !engine->redoing && !engine->retiring && !begin_if_due(dispatch, engine))
        begin_if_asked(dispatch, engine);
}

void self_test_pass(struct dispatch *dispatch, struct engine_link *engine, uint64_t duration_ns)
{
    struct record *record = &engine->records[engine->tested->number];

    /* The quickest, so that one test held up by something else does not put off the next. */
    if (!record->test_ns || duration_ns < record->test_ns)
        record->test_ns = duration_ns;
    record->before_test = (struct doubt){0};
    engine->tested = NULL;
    if (engine->next_test_ns != UINT64_MAX) /* it was asked for, and the round goes on as before */
        return;
    engine->self_tests++;
    engine->next_test_ns =
        dispatch->now_ns + max_u64(self_test_spacing(dispatch), record->test_ns * SELF_TEST_SHARE);
}
