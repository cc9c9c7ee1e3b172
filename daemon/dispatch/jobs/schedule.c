/* Hands the parts of jobs to engines. */
#include "daemon/dispatch/jobs/schedule.h"

#include "daemon/dispatch/jobs/batch.h"
#include "daemon/dispatch/jobs/workers.h"

/* False while no worker has room for the job's next part. */
static bool send_part(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct job *job = pipeline->jobs.sending;
    struct engine_link *engine = job->engine;
    uint64_t first_line, lines;

    job_part_lines(job, job->parts_sent, &first_line, &lines);
    bool is_long = part_is_long(engine, pipeline, lines);
    struct worker *worker = worker_choose(engine, is_long);

    if (!worker)
        return false;
    struct desk *desk = &engine->board->desks[worker - engine->workers];
    struct job_frame *frames = desk->frames[worker->tickets.cursor % WORKER_DEPTH];
    struct ticket ticket = {
        .kind = TICKET_PART,
        .plan = pipeline->version->plan,
        .start = job->start,
        .phase = job->phase,
        .first_line = first_line,
        .lines = lines,
        .frames = job->frames,
        .carry_slot = job->carry_slot,
        .carry_lines = job->carry_lines,
        .sums_slot = job->sums_slot,
        .part = job->parts_sent++,
        .alone = engine->jobs == 1 && !queue_has_waiting(&pipeline->queue),
    };

    for (uint32_t i = 0; i < job->frames; i++)
        frames[i] = *queue_at(&pipeline->queue, job->first + i);
    worker_assign(dispatch, engine, worker, &ticket,
                  (struct assignment){pipeline, job, .is_long = is_long});
    if (job->parts_sent == job->parts)
        pipeline->jobs.sending = NULL;
    return true;
}

/* Enough parts to wake every idle worker, and to keep all busy with the few frames in flight. */
static uint32_t count_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                            const struct job *job)
{
    const struct contract *contract = pipeline->contract;

    if (!engine->part_bytes || contract->whole_frames)
        return 1;
    uint32_t workers = engine_regulars(engine);
    uint32_t idle = workers - (uint32_t)min_u64(engine->tickets, workers);
    uint64_t frames =
        min_u64(pool_job_share(&pipeline->input->pool), pool_job_share(&pipeline->output->pool));
    uint64_t jobs = clamp_u64(frames / job->frames, 1, pipeline->version->max_jobs);
    uint64_t wanted = max_u64(idle, divide_up((uint64_t)workers * WORKER_DEPTH, jobs));
    /* A sample of the reference frame is two bytes, and costs about as much as any other. */
    double worthwhile = samples_in(contract, job->lines) * 2 / engine->part_bytes;

    if (worthwhile < (double)wanted)
        wanted = (uint64_t)worthwhile;
    return (uint32_t)clamp_u64(wanted, 1, min_u64(pipeline->version->max_parts, job->lines));
}

static void start_job(struct dispatch *dispatch, struct engine_link *engine,
                      struct pipeline *pipeline, struct job *job)
{
    job->state = JOB_RUNNING;
    job->engine = engine;
    job->parts = count_parts(engine, pipeline, job);
    job->parts_sent = job->parts_done = 0;
    engine->jobs++;
    pipeline->jobs.sending = job;
    send_part(dispatch, pipeline);
}

/* The engine with the fewest tickets for each worker, of those that can take a new job. */
static struct engine_link *choose_engine(struct dispatch *dispatch, const struct pipeline *pipeline)
{
    uint64_t frame_lines = pipeline->contract->continuous ? 1 : pipeline->contract->kept.lines;
    struct engine_link *best = NULL;

    FOR_EACH_ENGINE (engine, dispatch) {
        if (engine->retiring || engine->redoing || !engine_has_plan(engine, pipeline) ||
            !worker_choose(engine, part_is_long(engine, pipeline, frame_lines)))
            continue;
        if (!best ||
            engine->tickets * engine_regulars(best) < best->tickets * engine_regulars(engine))
            best = engine;
    }
    return best;
}

/* Gives one pipeline its turn: a part at most. `may_start` allows a new job. */
static bool take_turn(struct dispatch *dispatch, struct pipeline *pipeline, bool may_start)
{
    if (pipeline->jobs.sending)
        return send_part(dispatch, pipeline);
    if (!may_start || !queue_has_waiting(&pipeline->queue))
        return false;
    struct engine_link *engine = choose_engine(dispatch, pipeline);
    struct job *job = engine ? pipeline_plan(pipeline) : NULL;

    if (job && job->lines)
        start_job(dispatch, engine, pipeline, job);
    dispatch->progress |= job != NULL;
    return job != NULL;
}

/* One that can have a job to itself, or else one that will once it is idle; or NULL. */
static struct engine_link *engine_for_one(struct dispatch *dispatch, bool *is_idle)
{
    struct engine_link *busy = NULL;

    FOR_EACH_ENGINE (engine, dispatch) {
        if (engine->retiring || engine->planning)
            continue;
        *is_idle = !engine->jobs && !engine->tickets;
        if (*is_idle)
            return engine;
        busy = engine;
    }
    return busy;
}

/* Where being alone would hold others up for long, a job's first redoing is done beside them. */
static bool may_share(const struct engine_link *engine, const struct pipeline *pipeline,
                      const struct job *job)
{
    return job->strikes.recalls < 2 && !pipeline->blame.disabled &&
           (!engine || ticket_is_long(pipeline->contract, job->lines));
}

/*
 * Jobs are redone oldest first, each alone in an engine, so that one that kills engines is told
 * from those that stood by. Returns whether a job waits only for an engine to become idle.
 */
static bool redo_job(struct dispatch *dispatch, struct pipeline *pipeline)
{
    bool is_idle = false;
    struct engine_link *engine = engine_for_one(dispatch, &is_idle);
    uint64_t number = pipeline->jobs.first;

    while (jobs_at(&pipeline->jobs, number)->state != JOB_TO_REDO)
        number++;
    struct job *job = jobs_at(&pipeline->jobs, number);
    bool shares = may_share(engine, pipeline, job);

    if (shares)
        engine = choose_engine(dispatch, pipeline);
    if (!engine || !job_can_take_slots_again(pipeline, job) || pipeline->jobs.sending)
        return false;
    if (!shares && !is_idle)
        return true;
    pipeline->jobs.to_redo--;
    dispatch->progress = true;
    /* Judged this late so that the last engine has been reaped, and a kill from outside excused. */
    if (job->strikes.count >= STRIKES_THAT_FAIL || pipeline->blame.disabled) {
        job->state = JOB_LOST;
        job->cause = pipeline->blame.disabled ? LOSS_DISABLED : LOSS_FAILED;
        return true;
    }
    job_take_slots_again(pipeline, job);
    engine->redoing = !shares;
    start_job(dispatch, engine, pipeline, job);
    return false;
}

/* Pipelines take turns a part at a time, so a busy one cannot starve a light one. */
void schedule_jobs(struct dispatch *dispatch)
{
    bool may_start = true;

    FOR_EACH_PIPELINE (pipeline, dispatch)
        if (pipeline->jobs.to_redo && redo_job(dispatch, pipeline))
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
