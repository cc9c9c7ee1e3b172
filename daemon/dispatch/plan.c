/* Makes jobs of a pipeline's waiting frames, and gives them their slots. */
#include "daemon/dispatch/rules.h"

/* A job takes no further frame past either. Both are well past what hides a launch's cost. */
#define JOB_INPUT_BYTES (4 * MIB)
#define JOB_SAMPLES (UINT64_C(1) << 21)

void pipeline_enqueue(struct pipeline *pipeline, const struct descriptor *descriptor)
{
    bool is_frame = descriptor->kind == DESCRIPTOR_FRAME;

    *pipeline_frame(pipeline, pipeline->queued++) = (struct job_frame){
        .input_slot = descriptor->slot,
        .input_lines = is_frame ? descriptor->lines : 0,
        .output_slot = NO_SLOT,
    };
    pipeline->frames_queued += is_frame;
    pipeline->output->produced += is_frame;
}

/* Whether a gap before this frame ends the windows and runs that came before. */
static bool follows_gap(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return recipe_spans_frames(pipeline->recipe) &&
           pipeline->input->slots[frame->input_slot].descriptor.missed;
}

static bool is_mark(const struct job_frame *frame)
{
    return frame->input_lines == 0;
}

/*
 * Whether the next thing in the queue is an end mark, or a gap with a run open before it. All
 * earlier jobs are retired before either is passed, so the run can be flushed in its place.
 */
bool pipeline_at_border(const struct pipeline *pipeline)
{
    if (!pipeline_has(pipeline, pipeline->planned))
        return false;
    const struct job_frame *next = pipeline_frame(pipeline, pipeline->planned);

    return is_mark(next) || (pipeline->cursor.phase && follows_gap(pipeline, next));
}

static bool can_plan(const struct pipeline *pipeline)
{
    return pipeline_has(pipeline, pipeline->planned) && !pipeline_at_border(pipeline) &&
           pipeline->next_job - pipeline->first_job < pipeline->edition->max_jobs;
}

static bool is_lost(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return pipeline->disabled || frame->input_lines < pipeline->recipe->min_lines;
}

static struct job *add_job(struct pipeline *pipeline, const struct job *job)
{
    struct job *added = pipeline_job(pipeline, pipeline->next_job++);

    *added = *job;
    pipeline->planned += job->frames;
    return added;
}

/* A frame that cannot be processed takes its turn as a job, and needs no engine for that. */
bool pipeline_plan_loss(struct pipeline *pipeline)
{
    if (!can_plan(pipeline) || !is_lost(pipeline, pipeline_frame(pipeline, pipeline->planned)))
        return false;
    struct job job = {
        .state = JOB_LOST,
        .cause = pipeline->disabled ? LOSS_DISABLED : LOSS_TOO_SHORT,
        .first = pipeline->planned,
        .frames = 1,
        .sums_slot = NO_SLOT,
    };

    add_job(pipeline, &job);
    pipeline->cursor.phase = 0; /* retiring the job flushes the open run */
    return true;
}

/* How many lines can be cut from the job's signal once it has `input_lines` of the input's. */
static uint64_t lines_within(const struct recipe *recipe, uint64_t start, uint64_t input_lines)
{
    if (!recipe->continuous)
        return input_lines;
    uint64_t samples = input_lines * recipe->input.samples;

    return samples < start + recipe->length ? 0
                                            : (samples - start - recipe->length) / recipe->hop + 1;
}

static uint64_t runs_completed(const struct recipe *recipe, const struct job *job, uint64_t lines)
{
    return recipe_averages(recipe) ? (job->phase + lines) / recipe->average : lines;
}

static bool is_full(const struct recipe *recipe, const struct job *job, uint64_t input_lines)
{
    return job->frames == JOB_MAX_FRAMES ||
           geometry_bytes(&recipe->input, input_lines - job->carry_lines) >= JOB_INPUT_BYTES ||
           job->lines >= JOB_SAMPLES ||
           job->lines * recipe->fft_size * recipe->output.channels >= JOB_SAMPLES;
}

/* Takes every frame that is ready and has room for its result. It never waits for more. */
static void gather_frames(struct pipeline *pipeline, struct job *job)
{
    const struct recipe *recipe = pipeline->recipe;
    struct pool *outputs = &pipeline->output->pool;
    uint64_t input_lines = job->carry_lines;

    while (pipeline_has(pipeline, job->first + job->frames) && !is_full(recipe, job, input_lines)) {
        struct job_frame *frame = pipeline_frame(pipeline, job->first + job->frames);

        if (is_mark(frame) || is_lost(pipeline, frame) ||
            (job->frames && follows_gap(pipeline, frame)))
            return;
        uint64_t lines = lines_within(recipe, job->start, input_lines + frame->input_lines);
        uint64_t completed =
            runs_completed(recipe, job, lines) - runs_completed(recipe, job, job->lines);

        if (completed) {
            if (!pool_has_job_slot(outputs))
                return;
            frame->output_slot = pool_take_for_job(outputs);
            frame->output_lines = (uint32_t)completed;
            job->outputs++;
        }
        input_lines += frame->input_lines;
        job->lines = lines;
        job->frames++;
    }
}

/* The next job, or NULL. One with no line to compute is done already. */
struct job *pipeline_plan(struct pipeline *pipeline)
{
    const struct recipe *recipe = pipeline->recipe;
    struct cursor *cursor = &pipeline->cursor;

    if (!can_plan(pipeline) || pipeline->jobs_to_redo ||
        (recipe_averages(recipe) && !pool_has_job_slot(&pipeline->edition->sums)))
        return NULL;
    if (follows_gap(pipeline, pipeline_frame(pipeline, pipeline->planned)))
        cursor->start = cursor->carry_lines = 0;
    struct job job = {
        .first = pipeline->planned,
        .start = cursor->start,
        .phase = cursor->phase,
        .carry_slot = cursor->carry_slot,
        .carry_lines = cursor->carry_lines,
        .sums_slot = NO_SLOT,
    };

    gather_frames(pipeline, &job);
    if (!job.frames)
        return NULL;
    job.state = job.lines ? JOB_RUNNING : JOB_DONE;
    if (job.lines && recipe_averages(recipe)) {
        job.sums_slot = pool_take_for_job(&pipeline->edition->sums);
        cursor->phase = (job.phase + job.lines) % recipe->average;
    }
    if (recipe->continuous)
        carry_forward(pipeline, &job);
    return add_job(pipeline, &job);
}

void job_quarantine_slots(struct pipeline *pipeline, struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++) {
        struct job_frame *frame = pipeline_frame(pipeline, job->first + i);

        if (frame->output_slot != NO_SLOT)
            pool_quarantine(&pipeline->output->pool, frame->output_slot, job->engine->id);
        frame->output_slot = NO_SLOT;
    }
    if (job->sums_slot != NO_SLOT)
        pool_quarantine(&pipeline->edition->sums, job->sums_slot, job->engine->id);
    job->sums_slot = NO_SLOT;
}

bool job_can_take_slots_again(const struct pipeline *pipeline, const struct job *job)
{
    return pool_available(&pipeline->output->pool) >= job->outputs &&
           (!recipe_averages(pipeline->recipe) || pool_available(&pipeline->edition->sums));
}

void job_take_slots_again(struct pipeline *pipeline, struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++) {
        struct job_frame *frame = pipeline_frame(pipeline, job->first + i);

        if (frame->output_lines)
            frame->output_slot = pool_take_for_job(&pipeline->output->pool);
    }
    if (recipe_averages(pipeline->recipe))
        job->sums_slot = pool_take_for_job(&pipeline->edition->sums);
}

/* Parts differ by one line at most. */
void job_part_lines(const struct job *job, uint32_t part, uint64_t *first_line, uint64_t *lines)
{
    *first_line = job->lines * part / job->parts;
    *lines = job->lines * (part + 1) / job->parts - *first_line;
}
