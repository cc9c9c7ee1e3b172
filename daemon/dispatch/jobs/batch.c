/* Makes jobs of a pipeline's waiting frames, and gives them their slots. */
#include "daemon/dispatch/jobs/batch.h"

#include "daemon/dispatch/core/group.h"
#include "daemon/dispatch/jobs/extent.h"

/* With so many runs to each, parts that meet at runs are even enough. */
#define EVEN_RUNS 4

/*
 * Whether the next thing in the queue is an end mark, or a gap with a run open before it. All
 * earlier jobs are retired before either is passed, so the run can be flushed in its place.
 */
bool pipeline_at_border(const struct pipeline *pipeline)
{
    if (!pipeline_has(pipeline, pipeline->queue.planned))
        return false;
    const struct job_frame *next = queue_at(&pipeline->queue, pipeline->queue.planned);

    return entry_is_mark(next) || (pipeline->average.phase && pipeline_has_gap(pipeline, next));
}

static bool can_plan(const struct pipeline *pipeline)
{
    return pipeline_has(pipeline, pipeline->queue.planned) && !pipeline_at_border(pipeline) &&
           jobs_count(&pipeline->jobs) < pipeline->version->max_jobs &&
           pipeline->fetch.state == COPY_NONE;
}

static struct job *add_job(struct pipeline *pipeline, const struct job *job)
{
    struct job *added = jobs_at(&pipeline->jobs, pipeline->jobs.next++);

    *added = *job;
    pipeline->queue.planned += job->frames;
    return added;
}

void pipeline_add_loss(struct pipeline *pipeline, enum loss cause, uint32_t frames)
{
    struct job job = {
        .state = JOB_LOST,
        .cause = cause,
        .first = pipeline->queue.planned,
        .frames = frames,
        .sums_slot = NO_SLOT,
    };

    add_job(pipeline, &job);
    pipeline->average.phase = 0; /* retiring the job flushes the open run */
    if (cause == LOSS_TOO_SHORT)
        carry_clear(&pipeline->carry);
}

/* A broken group goes a frame at a time, since what is left of it is broken too. */
bool pipeline_plan_loss(struct pipeline *pipeline)
{
    uint64_t place = pipeline->queue.planned;

    if (!can_plan(pipeline))
        return false;
    const struct job_frame *frame = queue_at(&pipeline->queue, place);

    if (pipeline_slot(pipeline, frame)->in_doubt)
        pipeline_add_loss(pipeline, LOSS_FAILED, 1);
    else if (pipeline_loses(pipeline, frame))
        pipeline_add_loss(pipeline, pipeline->blame.disabled ? LOSS_DISABLED : LOSS_TOO_SHORT, 1);
    else if (pipeline->contract->group_frames > 1 && group_at(pipeline, place) == GROUP_BROKEN)
        pipeline_add_loss(pipeline, LOSS_INCOMPLETE, 1);
    else
        return false;
    return true;
}

/* Enough parts to wake every idle worker, and to keep all busy with the few frames in flight. */
static uint64_t count_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                            const struct job *job)
{
    const struct contract *contract = pipeline->contract;

    if (!engine->part_bytes || contract_needs_whole_jobs(contract))
        return 1;
    uint32_t workers = engine_regulars(engine);
    uint32_t idle = workers - (uint32_t)min_u64(engine->tickets, workers);
    uint64_t frames =
        min_u64(pool_job_share(&pipeline->input->pool), pool_job_share(&pipeline->output->pool));
    uint64_t jobs = clamp_u64(frames / job->frames, 1, pipeline->version->max_jobs);
    uint64_t wanted = max_u64(idle, divide_up((uint64_t)workers * WORKER_DEPTH, jobs));
    /* A sample of the reference frame is two bytes, and costs about as much as any other. */
    double worthwhile = contract_transformed_points(contract, job->lines) * 2 / engine->part_bytes;

    if (!engine->needs_cores && contract_uncut_lines(contract) > 1)
        worthwhile = extent_overlapping_parts(engine, pipeline, job);
    if (worthwhile < (double)wanted)
        wanted = (uint64_t)worthwhile;
    if (pipeline_has_gpu_slots(pipeline))
        wanted = min_u64(wanted, extent_most_parts(engine, pipeline, job));
    return clamp_u64(wanted, 1, LIMIT_WORKERS);
}

/* Parts that meet inside a run leave sums, so there are no more of those than a slot takes. */
static void cut_in_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                         struct job *job)
{
    const struct pipeline_version *version = pipeline->version;
    uint64_t wanted = count_parts(engine, pipeline, job);
    uint64_t runs = job->lines / pipeline->contract->run_lines;
    uint64_t at_runs = clamp_u64(runs, 1, wanted);
    uint64_t anywhere = min_u64(min_u64(wanted, job->lines), version->max_parts);

    job->is_cut_at_runs = anywhere < at_runs || anywhere == 1 || runs >= EVEN_RUNS * wanted ||
                          !pool_job_slots(&version->sums);
    job->parts = (uint32_t)(job->is_cut_at_runs ? at_runs : anywhere);
}

void pipeline_fill_carry(struct pipeline *pipeline)
{
    carry_fill(pipeline->version, jobs_at(&pipeline->jobs, pipeline->jobs.next - 1),
               &pipeline->queue, &pipeline->input->pool);
    pipeline->fetch.state = COPY_NONE;
}

/* From the GPU, the lines are fetched while the job runs. */
static void leave_carry(struct pipeline *pipeline, const struct job *job)
{
    struct copy *fetch = pipeline->input->is_on_gpu ? &pipeline->fetch : NULL;

    if (fetch)
        copy_begin(fetch);
    carry_forward(&pipeline->carry, pipeline->version, job, &pipeline->queue,
                  &pipeline->input->pool, fetch);
    if (fetch && fetch->state == COPY_DONE)
        pipeline_fill_carry(pipeline);
}

struct job *pipeline_plan(const struct dispatch *dispatch, const struct engine_link *engine,
                          struct pipeline *pipeline)
{
    const struct contract *contract = pipeline->contract;
    struct carry *carry = &pipeline->carry;

    pipeline->gathers_until_ns = 0;
    if (!can_plan(pipeline) || pipeline->jobs.to_redo)
        return NULL;
    if (pipeline_has_gap(pipeline, queue_at(&pipeline->queue, pipeline->queue.planned)))
        carry_clear(carry);
    struct job job = {
        .state = JOB_DONE,
        .first = pipeline->queue.planned,
        .start = carry->start,
        .phase = pipeline->average.phase,
        .carry_slot = carry->slot,
        .carry_lines = carry->lines,
        .sums_slot = NO_SLOT,
    };

    if (!job_choose_extent(dispatch, engine, pipeline, &job))
        return NULL;
    if (job.lines) {
        cut_in_parts(engine, pipeline, &job);
        if (job_leaves_sums(&job, contract) && !pool_job_slots(&pipeline->version->sums))
            return NULL;
        job.state = JOB_RUNNING;
        job_take_slots(pipeline, &job);
        pipeline->average.phase = (job.phase + job.lines) % contract->run_lines;
    }
    struct job *added = add_job(pipeline, &job);

    if (contract->continuous)
        leave_carry(pipeline, added);
    return added;
}

void job_give_up_slots(struct pipeline *pipeline, struct job *job, const struct engine_link *writer)
{
    uint32_t engine = writer ? writer->id : 0;

    for (uint32_t i = 0; i < job->frames; i++)
        pool_give_up(&pipeline->output->pool,
                     &queue_at(&pipeline->queue, job->first + i)->output_slot, engine);
    pool_give_up(&pipeline->version->sums, &job->sums_slot, engine);
}

bool job_can_take_slots_again(const struct pipeline *pipeline, const struct job *job)
{
    return pool_available(&pipeline->output->pool) >= job->outputs &&
           !(job->outputs && pipeline_denies_output(pipeline, job)) &&
           (!job_leaves_sums(job, pipeline->contract) || pool_available(&pipeline->version->sums));
}

void job_take_slots(struct pipeline *pipeline, struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++) {
        struct job_frame *frame = queue_at(&pipeline->queue, job->first + i);

        if (frame->output_lines)
            frame->output_slot = pool_take_for_job(&pipeline->output->pool);
    }
    if (job_leaves_sums(job, pipeline->contract))
        job->sums_slot = pool_take_for_job(&pipeline->version->sums);
}
