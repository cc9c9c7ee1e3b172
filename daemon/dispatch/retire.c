/* Publishes a pipeline's results in order, joining the runs that span jobs. */
#include "daemon/dispatch/rules.h"

#define FAILURES_THAT_DISABLE 3
/* In one pass, so that other pipelines do not wait long. */
#define FOLD_VALUES (UINT64_C(1) << 16)

static const struct slot *input_of(const struct pipeline *pipeline, const struct job_frame *frame)
{
    return &pipeline->input->slots[frame->input_slot];
}

/* Publishes `pending`, which accounts for every input frame since the descriptor before it. */
static void publish_pending(struct dispatch *dispatch, struct pipeline *pipeline, uint32_t slot,
                            uint32_t lines, uint64_t averaged)
{
    struct descriptor *pending = &pipeline->pending;

    pending->label = descriptor_label(slot, pending->kind, DESCRIPTOR_NONE);
    pending->lines = lines;
    pending->averaged = averaged;
    pending->generation = pipeline->output->generation;
    stream_publish(dispatch, pipeline->output, pending, pipeline->pending_committed_ns);
    pending->covers = pending->missed = 0;
    pipeline->output->unfinished = 0;
}

/*
 * Notes how many frames have a part in both the result that was just published and the next. That
 * begins at sample `start` of a signal that has `lines` of the input's so far. Earlier frames are
 * taken to be as long as the last.
 */
static void note_unfinished(struct pipeline *pipeline, uint64_t start, uint64_t lines)
{
    uint64_t begun = lines - min_u64(start / pipeline->recipe->input.samples, lines);

    pipeline->output->unfinished =
        begun ? min_u64((begun - 1) / pipeline->pending_lines + 1, pipeline->pending.sequence + 1)
              : 0;
}

/* Takes the oldest entry off the queue, and makes `pending` its descriptor. */
static void dequeue(struct pipeline *pipeline)
{
    const struct job_frame *frame = pipeline_frame(pipeline, pipeline->retired++);
    const struct slot *input = input_of(pipeline, frame);
    uint64_t covers = pipeline->pending.covers;
    uint64_t missed = pipeline->pending.missed;

    descriptor_copy(&pipeline->pending, &input->descriptor, DESCRIPTOR_NONE);
    pipeline->pending.covers = covers;
    pipeline->pending.missed =
        missed + descriptor_since(&input->descriptor, pipeline->output->floor).missed;
    pipeline->pending_committed_ns = input->committed_ns;
    pipeline->pending_lines = frame->input_lines;
    pipeline->frames_queued -= input->descriptor.kind == DESCRIPTOR_FRAME;
    stream_release_pipeline(pipeline->input, frame->input_slot);
}

/* Publishes a run that was cut short, as a frame of its own. False while there is no slot. */
bool pipeline_flush_run(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (!pipeline->run_lines)
        return true;
    struct pool *outputs = &pipeline->output->pool;
    uint32_t slot = pool_take(outputs);

    if (slot == NO_SLOT)
        return false;
    fold_finish(pipeline->recipe, pipeline->edition->run, pipeline->run_lines,
                pool_slot(outputs, slot));
    publish_pending(dispatch, pipeline, slot, 1, pipeline->run_lines);
    note_unfinished(pipeline, pipeline->cursor.start, pipeline->cursor.carry_lines);
    pipeline->run_lines = 0;
    return true;
}

/* The open run holds sums from an engine that failed its self-test. */
void pipeline_discard_run(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (!pipeline->run_lines)
        return;
    pipeline->run_lines = 0;
    pipeline->output->delivered -= pipeline->pending.covers;
    stream_count_loss(dispatch, pipeline->output, LOSS_FAILED, pipeline->pending.covers);
    pipeline->pending.missed += pipeline->pending.covers;
    pipeline->pending.covers = 0;
}

/* Line `line` of the job's outputs, joined. */
static void *output_line(const struct pipeline *pipeline, const struct job *job, uint64_t line)
{
    uint64_t place = job->first;

    while (line >= pipeline_frame(pipeline, place)->output_lines)
        line -= pipeline_frame(pipeline, place++)->output_lines;
    return (char *)pool_slot(&pipeline->output->pool,
                             pipeline_frame(pipeline, place)->output_slot) +
           geometry_bytes(&pipeline->recipe->output, line);
}

/* A stretch of a line's values, on its way through a job's sums. */
struct folding {
    uint64_t first;
    uint64_t values;
    uint64_t run_lines;
    uint64_t first_count; /* of the job's first run, which is short only where its start was lost */
};

static void add_to_run(const struct pipeline *pipeline, struct folding *folding, const void *sums,
                       uint64_t lines)
{
    double *run = pipeline->edition->run;

    if (lines && folding->run_lines)
        fold_add(pipeline->recipe, run, sums, folding->first, folding->values);
    else if (lines)
        memcpy(run + folding->first, (const double *)sums + folding->first,
               folding->values * sizeof *run);
    folding->run_lines += lines;
}

/* Fills in the next stretch of the output lines whose runs span parts. */
static struct folding fold_stretch(struct pipeline *pipeline, const struct job *job)
{
    const struct recipe *recipe = pipeline->recipe;
    const char *sums = pool_slot(&pipeline->edition->sums, job->sums_slot);
    struct folding folding = {pipeline->folded,
                              min_u64(fold_values(recipe) - pipeline->folded, FOLD_VALUES),
                              pipeline->run_lines, recipe->average};

    for (uint32_t part = 0; part < job->parts; part++, sums += 2 * sums_stride(recipe)) {
        uint64_t first_line, lines;

        job_part_lines(job, part, &first_line, &lines);
        uint64_t position = job->phase + first_line;
        struct runs runs = runs_of(recipe->average, position, lines);

        add_to_run(pipeline, &folding, sums, runs.head_lines);
        if (runs.head_lines && position + runs.head_lines == runs.first * recipe->average) {
            fold_finish_range(recipe, pipeline->edition->run, folding.run_lines,
                              output_line(pipeline, job, runs.first - 1), folding.first,
                              folding.values);
            folding.first_count = min_u64(folding.first_count, folding.run_lines);
            folding.run_lines = 0;
        }
        add_to_run(pipeline, &folding, sums + sums_stride(recipe), runs.tail_lines);
    }
    pipeline->folded = (folding.first + folding.values) % fold_values(recipe);
    return folding;
}

static void note_origin(struct pipeline *pipeline, const struct job *job)
{
    const struct descriptor *first =
        &input_of(pipeline, pipeline_frame(pipeline, job->first))->descriptor;

    doubt_extend(&job->engine->records[pipeline->number].since_test,
                 (struct doubt){job->frames, first->sequence, first->timestamp_ns, job->first});
    pipeline->failures_in_a_row = 0;
}

/* False while the job's sums are being folded, which takes a pass for each stretch. */
static bool retire_done(struct dispatch *dispatch, struct pipeline *pipeline, const struct job *job)
{
    const struct recipe *recipe = pipeline->recipe;
    uint64_t averaged = 1;
    uint64_t input_lines = job->carry_lines;
    uint64_t output_lines = 0;

    if (job->sums_slot != NO_SLOT) {
        struct folding folding = fold_stretch(pipeline, job);

        dispatch->progress = true;
        if (pipeline->folded)
            return false;
        pipeline->run_lines = folding.run_lines;
        averaged = folding.first_count;
        pool_return_from_job(&pipeline->edition->sums, job->sums_slot);
    }
    if (job->engine)
        note_origin(pipeline, job);
    for (uint32_t i = 0; i < job->frames; i++) {
        const struct job_frame *frame = pipeline_frame(pipeline, job->first + i);

        dequeue(pipeline);
        pipeline->pending.covers++;
        pipeline->output->delivered++;
        input_lines += frame->input_lines;
        if (!frame->output_lines)
            continue;
        output_lines += frame->output_lines;
        pipeline->output->pool.in_jobs--;
        publish_pending(dispatch, pipeline, frame->output_slot, frame->output_lines, averaged);
        averaged = recipe->average;
        if (recipe_spans_frames(recipe))
            note_unfinished(pipeline,
                            job->start + (output_lines * averaged - job->phase) * recipe->hop,
                            input_lines);
    }
    return true;
}

static void retire_lost(struct dispatch *dispatch, struct pipeline *pipeline, const struct job *job)
{
    for (uint32_t i = 0; i < job->frames; i++)
        dequeue(pipeline);
    pipeline->pending.missed += job->frames;
    stream_count_loss(dispatch, pipeline->output, job->cause, job->frames);
    if (job->cause != LOSS_FAILED || ++pipeline->failures_in_a_row != FAILURES_THAT_DISABLE)
        return;
    pipeline->disabled = true;
    dispatch_tell(dispatch, EVENT_DISABLED, pipeline->output, NULL);
}

static bool retire_job(struct dispatch *dispatch, struct pipeline *pipeline)
{
    const struct job *job = pipeline_job(pipeline, pipeline->first_job);

    if (job->state == JOB_LOST && pipeline_flush_run(dispatch, pipeline))
        retire_lost(dispatch, pipeline, job);
    else if (job->state != JOB_DONE || !retire_done(dispatch, pipeline, job))
        return false;
    pipeline->first_job++;
    return true;
}

void pipeline_finish_folding(struct dispatch *dispatch, struct pipeline *pipeline)
{
    while (pipeline->folded)
        retire_job(dispatch, pipeline);
}

/*
 * With no job left before a gap or an end mark: ends the open run, and passes the mark on. That
 * waits for a self-test, so that whoever has the mark knows of every frame in doubt.
 */
static bool cross_border(struct dispatch *dispatch, struct pipeline *pipeline)
{
    bool is_end = pipeline_frame(pipeline, pipeline->planned)->input_lines == 0;

    if ((is_end && !pipeline_vouch(dispatch, pipeline)) || !pipeline_flush_run(dispatch, pipeline))
        return false;
    if (is_end) {
        uint32_t mark = stream_take_mark(pipeline->output);

        if (mark == NO_SLOT)
            return false;
        pipeline->planned++;
        dequeue(pipeline);
        publish_pending(dispatch, pipeline, mark, 0, 0);
    }
    pipeline->cursor = (struct cursor){.carry_slot = pipeline->cursor.carry_slot};
    return true;
}

/* For a pipeline with nothing in its queue. */
void pipeline_start_at(struct pipeline *pipeline, struct position position)
{
    pipeline->output->position = position;
    pipeline->pending = (struct descriptor){
        .kind = position.sequence == SEQUENCE_END ? DESCRIPTOR_NONE : DESCRIPTOR_FRAME,
        .session = position.session,
        .sequence = position.sequence - 1,
    };
}

/* A pipeline that is new to an input starts at the next frame to be committed, perhaps in
 * mid-session. */
void pipeline_join(struct pipeline *pipeline, struct stream *input)
{
    struct stream *output = pipeline->output;

    pipeline->input = input;
    output->floor = (struct position){0};
    if (!intake_is_current(input))
        output->floor = (struct position){meanings_border(input), input->intake->session};
    pipeline_start_at(pipeline, output->floor.session ? output->floor : input->position);
    for (struct seat *seat = output->seats; seat < output->seats + LIMIT_CONSUMERS; seat++) {
        seat->floor = seat->seen = (struct position){0};
        seat->behind = false;
    }
    output->entry->first_session =
        input->entry->session_count - (input->position.sequence != SEQUENCE_END);
    memcpy(output->entry->input, input->name, NAME_BYTES);
}

/* For a pipeline that leaves its input, with no job left and a mark free: its session ends here. */
void pipeline_leave_input(struct dispatch *dispatch, struct pipeline *pipeline)
{
    pipeline->output->produced -= pipeline->frames_queued;
    pipeline->frames_queued = 0;
    while (pipeline->retired != pipeline->queued)
        stream_release_pipeline(pipeline->input,
                                pipeline_frame(pipeline, pipeline->retired++)->input_slot);
    pipeline->planned = pipeline->queued;
    if (pipeline->pending.kind != DESCRIPTOR_FRAME)
        return;
    pipeline->pending.kind = DESCRIPTOR_FINISHED;
    pipeline->pending.sequence++;
    publish_pending(dispatch, pipeline, stream_take_mark(pipeline->output), 0, 0);
}

/* With no job left before the frames of the next edition. */
static bool cross_to_edition(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (pipeline_is_tested(dispatch, pipeline) || !pipeline_flush_run(dispatch, pipeline))
        return false;
    pipeline_take_edition(dispatch, pipeline);
    return true;
}

static bool retire_next(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (pipeline->first_job != pipeline->next_job)
        return retire_job(dispatch, pipeline);
    if (pipeline->edition->next && pipeline->edition->next->from == pipeline->planned)
        return cross_to_edition(dispatch, pipeline);
    if (pipeline_at_border(pipeline))
        return cross_border(dispatch, pipeline);
    return pipeline_plan_loss(pipeline);
}

void pipeline_retire(struct dispatch *dispatch, struct pipeline *pipeline)
{
    while (retire_next(dispatch, pipeline))
        dispatch->progress = true;
    if (dispatch->stopping && pipeline->retired == pipeline->queued &&
        pipeline_vouch(dispatch, pipeline))
        pipeline_flush_run(dispatch, pipeline);
}
