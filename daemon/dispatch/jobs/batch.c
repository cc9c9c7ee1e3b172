/* Makes jobs of a pipeline's waiting frames, and gives them their slots. */
#include "daemon/dispatch/jobs/batch.h"

#include "daemon/dispatch/core/engine_link.h"

/* A job takes no further frame past either. Both are well past what hides a launch's cost. */
#define JOB_INPUT_BYTES (4 * MIB)
#define JOB_SAMPLES (UINT64_C(1) << 21)

/* Whether a gap before this frame ends the windows and runs that came before. */
static bool follows_gap(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return contract_spans_frames(pipeline->contract) &&
           pipeline->input->slots[frame->input_slot].descriptor.missed;
}

/*
 * Whether the next thing in the queue is an end mark, or a gap with a run open before it. All
 * earlier jobs are retired before either is passed, so the run can be flushed in its place.
 */
bool pipeline_at_border(const struct pipeline *pipeline)
{
    if (!pipeline_has(pipeline, pipeline->queue.planned))
        return false;
    const struct job_frame *next = queue_at(&pipeline->queue, pipeline->queue.planned);

    return entry_is_mark(next) || (pipeline->average.phase && follows_gap(pipeline, next));
}

static bool can_plan(const struct pipeline *pipeline)
{
    return pipeline_has(pipeline, pipeline->queue.planned) && !pipeline_at_border(pipeline) &&
           jobs_count(&pipeline->jobs) < pipeline->version->max_jobs;
}

static bool is_lost(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return pipeline->blame.disabled || frame->input_lines < pipeline->contract->min_lines;
}

static struct job *add_job(struct pipeline *pipeline, const struct job *job)
{
    struct job *added = jobs_at(&pipeline->jobs, pipeline->jobs.next++);

    *added = *job;
    pipeline->queue.planned += job->frames;
    return added;
}

/* A frame that cannot be processed takes its turn as a job, and needs no engine for that. */
bool pipeline_plan_loss(struct pipeline *pipeline)
{
    if (!can_plan(pipeline) ||
        !is_lost(pipeline, queue_at(&pipeline->queue, pipeline->queue.planned)))
        return false;
    struct job job = {
        .state = JOB_LOST,
        .cause = pipeline->blame.disabled ? LOSS_DISABLED : LOSS_TOO_SHORT,
        .first = pipeline->queue.planned,
        .frames = 1,
        .sums_slot = NO_SLOT,
    };

    add_job(pipeline, &job);
    pipeline->average.phase = 0; /* retiring the job flushes the open run */
    if (job.cause == LOSS_TOO_SHORT)
        carry_clear(&pipeline->carry);
    return true;
}

static uint64_t runs_completed(const struct contract *contract, const struct job *job,
                               uint64_t lines)
{
    return contract_has_runs(contract) ? (job->phase + lines) / contract->run_lines : lines;
}

static bool is_full(const struct contract *contract, const struct job *job, uint64_t input_lines)
{
    return job->frames == JOB_MAX_FRAMES ||
           geometry_bytes(&contract->input, input_lines - job->carry_lines) >= JOB_INPUT_BYTES ||
           job->lines >= JOB_SAMPLES || job->lines * contract_line_points(contract) >= JOB_SAMPLES;
}

/* Takes every frame that is ready and has room for its result. It never waits for more. */
static void gather_frames(struct pipeline *pipeline, struct job *job)
{
    const struct contract *contract = pipeline->contract;
    struct pool *outputs = &pipeline->output->pool;
    uint64_t input_lines = job->carry_lines;

    while (pipeline_has(pipeline, job->first + job->frames) &&
           !is_full(contract, job, input_lines)) {
        struct job_frame *frame = queue_at(&pipeline->queue, job->first + job->frames);

        if (entry_is_mark(frame) || is_lost(pipeline, frame) ||
            (job->frames && follows_gap(pipeline, frame)))
            return;
        input_lines += contract_kept_lines(contract, frame->input_lines);
        uint64_t lines = contract_lines(contract, job->start, input_lines);
        uint64_t completed =
            runs_completed(contract, job, lines) - runs_completed(contract, job, job->lines);

        if (completed) {
            if (!pool_has_job_slot(outputs))
                return;
            frame->output_slot = pool_take_for_job(outputs);
            frame->output_lines = (uint32_t)completed;
            job->outputs++;
        }

        job->lines = lines;
        job->frames++;
    }
}

struct job *pipeline_plan(struct pipeline *pipeline)
{
    const struct contract *contract = pipeline->contract;
    struct carry *carry = &pipeline->carry;

    if (!can_plan(pipeline) || pipeline->jobs.to_redo ||
        (contract_has_runs(contract) && !pool_has_job_slot(&pipeline->version->sums)))
        return NULL;
    if (follows_gap(pipeline, queue_at(&pipeline->queue, pipeline->queue.planned)))
        carry_clear(carry);
    struct job job = {
        .first = pipeline->queue.planned,
        .start = carry->start,
        .phase = pipeline->average.phase,
        .carry_slot = carry->slot,
        .carry_lines = carry->lines,
        .sums_slot = NO_SLOT,
    };

    gather_frames(pipeline, &job);
    if (!job.frames)
        return NULL;
    job.state = job.lines ? JOB_RUNNING : JOB_DONE;
    if (job.lines && contract_has_runs(contract)) {
        job.sums_slot = pool_take_for_job(&pipeline->version->sums);
        pipeline->average.phase = (job.phase + job.lines) % contract->run_lines;
    }
    if (contract->continuous)
        carry_forward(carry, pipeline->version, &job, &pipeline->queue, &pipeline->input->pool);
    return add_job(pipeline, &job);
}

void job_quarantine_slots(struct pipeline *pipeline, struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++) {
        struct job_frame *frame = queue_at(&pipeline->queue, job->first + i);

        if (frame->output_slot != NO_SLOT)
            pool_quarantine(&pipeline->output->pool, frame->output_slot, job->engine->id);
        frame->output_slot = NO_SLOT;
    }
    if (job->sums_slot != NO_SLOT)
        pool_quarantine(&pipeline->version->sums, job->sums_slot, job->engine->id);
    job->sums_slot = NO_SLOT;
}

bool job_can_take_slots_again(const struct pipeline *pipeline, const struct job *job)
{
    return pool_available(&pipeline->output->pool) >= job->outputs &&
           (!contract_has_runs(pipeline->contract) || pool_available(&pipeline->version->sums));
}

void job_take_slots_again(struct pipeline *pipeline, struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++) {
        struct job_frame *frame = queue_at(&pipeline->queue, job->first + i);

        if (frame->output_lines)
            frame->output_slot = pool_take_for_job(&pipeline->output->pool);
    }
    if (contract_has_runs(pipeline->contract))
        job->sums_slot = pool_take_for_job(&pipeline->version->sums);
}
