/* Hands the parts of jobs, and self-tests, to workers. */
#include "daemon/dispatch/rules.h"

#define STRIKES_THAT_FAIL 2
#define SELF_TEST_LINES 64         /* for its deadline: more than a quick test computes */
#define DEADLINE_NS_PER_SAMPLE 500 /* a prime length on one slow core is still quicker */

static struct worker *least_loaded(struct engine *engine)
{
    struct worker *best = &engine->workers[0];

    for (uint32_t i = 1; i < engine->worker_count && worker_load(best); i++)
        if (worker_load(&engine->workers[i]) < worker_load(best))
            best = &engine->workers[i];
    return best;
}

static bool has_room(const struct engine *engine)
{
    return engine->tickets < engine->worker_count * WORKER_DEPTH;
}

/* The work in `lines` lines. */
static double samples_in(const struct recipe *recipe, uint64_t lines)
{
    return (double)lines * recipe->output.channels *
           (double)max_u64(recipe->length, recipe->fft_size);
}

static uint64_t time_allowed(const struct dispatch *dispatch, const struct recipe *recipe,
                             uint64_t lines)
{
    double extra_ns = samples_in(recipe, lines) * DEADLINE_NS_PER_SAMPLE;

    return dispatch->job_timeout_ns + (extra_ns < 1e18 ? (uint64_t)extra_ns : UINT64_C(1) << 60);
}

static void assign(struct dispatch *dispatch, struct engine *engine, struct worker *worker,
                   const struct ticket *ticket, struct assignment assignment)
{
    if (!worker_load(worker))
        worker->since_ns = dispatch->now_ns;
    worker->assignments[worker->tickets.cursor % WORKER_DEPTH] = assignment;
    ring_put(&worker->tickets, ticket);
    ring_publish(&worker->tickets);
    worker->unposted++;
    engine->tickets++;
    dispatch->progress = true;
}

static void send_part(struct dispatch *dispatch, struct pipeline *pipeline, struct job *job)
{
    struct engine *engine = job->engine;
    struct worker *worker = least_loaded(engine);
    struct desk *desk = &engine->board->desks[worker - engine->workers];
    struct job_frame *frames = desk->frames[worker->tickets.cursor % WORKER_DEPTH];
    struct ticket ticket = {
        .kind = TICKET_PART,
        .plan = pipeline->plan,
        .start = job->start,
        .phase = job->phase,
        .frames = job->frames,
        .carry_slot = job->carry_slot,
        .carry_lines = job->carry_lines,
        .sums_slot = job->sums_slot,
        .part = job->parts_sent++,
        .alone = engine->jobs == 1 && pipeline->planned == pipeline->queued,
    };

    job_part_lines(job, ticket.part, &ticket.first_line, &ticket.lines);
    for (uint32_t i = 0; i < job->frames; i++)
        frames[i] = *pipeline_frame(pipeline, job->first + i);
    assign(
        dispatch, engine, worker, &ticket,
        (struct assignment){pipeline, job, time_allowed(dispatch, pipeline->recipe, ticket.lines)});
}

/* Enough parts to wake every idle worker, and to keep all busy with the few frames in flight. */
static uint32_t count_parts(const struct engine *engine, const struct pipeline *pipeline,
                            const struct job *job)
{
    const struct recipe *recipe = pipeline->recipe;

    if (!engine->part_bytes || recipe_needs_whole_frames(recipe))
        return 1;
    uint32_t idle = engine->worker_count - (uint32_t)min_u64(engine->tickets, engine->worker_count);
    uint64_t frames =
        min_u64(pool_job_share(&pipeline->input->pool), pool_job_share(&pipeline->output->pool));
    uint64_t jobs = clamp_u64(frames / job->frames, 1, pipeline->max_jobs);
    uint64_t wanted = max_u64(idle, divide_up((uint64_t)engine->worker_count * WORKER_DEPTH, jobs));
    /* A sample of the reference frame is two bytes, and costs about as much as any other. */
    double worthwhile = samples_in(recipe, job->lines) * 2 / engine->part_bytes;

    if (worthwhile < (double)wanted)
        wanted = (uint64_t)worthwhile;
    return (uint32_t)clamp_u64(wanted, 1, min_u64(pipeline->max_parts, job->lines));
}

static void start_job(struct dispatch *dispatch, struct engine *engine, struct pipeline *pipeline,
                      struct job *job)
{
    job->state = JOB_RUNNING;
    job->engine = engine;
    job->parts = count_parts(engine, pipeline, job);
    job->parts_sent = job->parts_done = 0;
    engine->jobs++;
    pipeline->sending = job->parts > 1 ? job : NULL;
    send_part(dispatch, pipeline, job);
}

/* The engine with the fewest tickets for each worker, of those that can take a new job. */
static struct engine *choose_engine(struct dispatch *dispatch)
{
    struct engine *best = NULL;

    for (uint32_t i = 0; i < dispatch->engine_count; i++) {
        struct engine *engine = dispatch->engines[i];

        if (!has_room(engine) || engine->retiring || engine->redoing)
            continue;
        if (!best || engine->tickets * best->worker_count < best->tickets * engine->worker_count)
            best = engine;
    }
    return best;
}

/* Gives one pipeline its turn: a part at most. `may_start` allows a new job. */
static bool take_turn(struct dispatch *dispatch, struct pipeline *pipeline, bool may_start)
{
    struct job *job = pipeline->sending;

    if (job) {
        if (!has_room(job->engine))
            return false;
        send_part(dispatch, pipeline, job);
        if (job->parts_sent == job->parts)
            pipeline->sending = NULL;
        return true;
    }
    if (!may_start || pipeline->planned == pipeline->queued)
        return false;
    struct engine *engine = choose_engine(dispatch);

    job = engine ? pipeline_plan(pipeline) : NULL;
    if (job && job->lines)
        start_job(dispatch, engine, pipeline, job);
    dispatch->progress |= job != NULL;
    return job != NULL;
}

static struct engine *idle_engine(struct dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        if (!dispatch->engines[i]->jobs && !dispatch->engines[i]->tickets &&
            !dispatch->engines[i]->retiring)
            return dispatch->engines[i];
    return NULL;
}

/*
 * Jobs are redone oldest first, each alone in an engine, so that one that kills engines is told
 * from those that stood by. Returns whether a job waits only for an engine to become idle.
 */
static bool redo_job(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct engine *engine = idle_engine(dispatch);
    uint64_t number = pipeline->first_job;

    while (pipeline_job(pipeline, number)->state != JOB_TO_REDO)
        number++;
    struct job *job = pipeline_job(pipeline, number);

    if (!job_can_take_slots_again(pipeline, job) || pipeline->sending)
        return false;
    if (!engine)
        return true;
    pipeline->jobs_to_redo--;
    dispatch->progress = true;
    /* Judged this late so that the last engine has been reaped, and a kill from outside excused. */
    if (job->strikes >= STRIKES_THAT_FAIL || pipeline->disabled) {
        job->state = JOB_LOST;
        job->cause = pipeline->disabled ? LOSS_DISABLED : LOSS_FAILED;
        return true;
    }
    job_take_slots_again(pipeline, job);
    engine->redoing = true;
    start_job(dispatch, engine, pipeline, job);
    return false;
}

/* Pipelines take turns a part at a time, so a busy one cannot starve a light one. */
void schedule_jobs(struct dispatch *dispatch)
{
    bool may_start = true;

    for (uint32_t i = 0; i < dispatch->pipeline_count; i++)
        if (dispatch->pipelines[i]->jobs_to_redo && redo_job(dispatch, dispatch->pipelines[i]))
            may_start = false;

    uint32_t turn = dispatch->next_pipeline;

    for (uint32_t passed = 0; passed < dispatch->pipeline_count;) {
        bool served = take_turn(dispatch, dispatch->pipelines[turn], may_start);

        turn = turn + 1 == dispatch->pipeline_count ? 0 : turn + 1;
        passed = served ? 0 : passed + 1;
        if (served)
            dispatch->next_pipeline = turn;
    }
}

/* Moves the engine's round of tests on to a pipeline that is running. NULL where none is. */
static struct pipeline *next_to_test(const struct dispatch *dispatch, struct engine *engine)
{
    for (uint32_t tried = 0; tried < dispatch->pipeline_count; tried++, engine->tests_begun++) {
        struct pipeline *pipeline =
            dispatch->pipelines[engine->tests_begun % dispatch->pipeline_count];

        if (!pipeline->disabled && !pipeline->changing)
            return pipeline;
    }
    return NULL;
}

/* Comes before jobs in a pass, so that no load can keep a test from its turn. */
void schedule_self_test(struct dispatch *dispatch, struct engine *engine)
{
    if (dispatch->now_ns < engine->next_test_ns || engine->redoing || engine->retiring)
        return;
    struct pipeline *pipeline = next_to_test(dispatch, engine);

    if (!pipeline)
        return;
    /* Every pipeline meets every worker in time, since each worker has plans of its own. */
    struct worker *worker =
        &engine->workers[engine->tests_begun / dispatch->pipeline_count % engine->worker_count];
    struct record *record = &engine->records[pipeline->number];
    struct ticket ticket = {.kind = TICKET_SELF_TEST, .plan = pipeline->plan};

    if (worker_load(worker) == WORKER_DEPTH)
        return;
    engine->tests_begun++;
    engine->next_test_ns = UINT64_MAX;
    engine->tested = pipeline;
    doubt_extend(&record->before_test, record->since_test);
    record->since_test = (struct doubt){0};
    assign(dispatch, engine, worker, &ticket,
           (struct assignment){pipeline, NULL,
                               time_allowed(dispatch, pipeline->recipe, SELF_TEST_LINES)});
}
