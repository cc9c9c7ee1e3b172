/* Publishes a pipeline's results in the order of their frames. */
#include "daemon/dispatch/jobs/retire.h"

#include "common/contract/list.h"
#include "common/recipe/finish.h"
#include "daemon/dispatch/core/group.h"
#include "daemon/dispatch/delivery/publish.h"
#include "daemon/dispatch/delivery/subscriber.h"
#include "daemon/dispatch/delivery/verify.h"
#include "daemon/dispatch/jobs/batch.h"
#include "daemon/dispatch/jobs/switchover.h"

/* Publishes `pending`, which accounts for each of the producer's frames since the descriptor before it. */
static void publish_pending(struct dispatch *dispatch, struct pipeline *pipeline, uint32_t slot,
                            uint32_t lines, uint64_t averaged)
{
    struct descriptor *pending = &pipeline->pending;
    uint64_t *latencies_ns = pipeline->output->rhythm.latencies_ns;

    pending->label = descriptor_label(slot, pending->kind, DESCRIPTOR_NONE);
    pending->lines = lines;
    pending->averaged = averaged;
    pending->generation = pipeline->output->generation;
    pipeline->output->slots[slot].follows_gap = pipeline->pending_gap;
    stream_publish(dispatch, pipeline->output, pending, pipeline->pending_committed_ns);
    latencies_ns[1] = latencies_ns[0];
    latencies_ns[0] = dispatch->now_ns - pipeline->pending_committed_ns;
    pending->covers = pending->missed = 0;
    pipeline->pending_gap = false;
    pipeline->output->unfinished = 0;
}

/* A list has a line for each detection, whatever the `lines` of results that it was made of. */
static void publish_result(struct dispatch *dispatch, struct pipeline *pipeline, uint32_t slot,
                           uint32_t lines, uint64_t averaged)
{
    struct stream *output = pipeline->output;
    uint32_t room = pipeline->contract->list_lines;

    if (room) {
        lines = *list_found(pool_slot(&output->pool, slot), room);
        output->counts.detections += lines;
        output->counts.omitted += lines - min_u64(lines, room);
    }
    publish_pending(dispatch, pipeline, slot, lines, averaged);
}

/*
 * How many of the input's frames have a part in both the last result and the next. That begins at
 * sample `start` of a signal that has `lines` of the input's so far. Earlier frames are taken to be
 * as long as the last.
 */
static uint64_t shared_frames(const struct pipeline *pipeline, uint64_t start, uint64_t lines)
{
    const struct contract *contract = pipeline->contract;
    uint64_t begun = lines - min_u64(start / contract->kept.samples, lines);
    uint64_t each = contract_kept_lines(
        contract, (uint32_t)max_u64(pipeline->pending_lines, contract->min_lines));

    return divide_up(begun, each);
}

/* Notes so many of the producer's frames as unfinished, for the result that was just published. */
static void note_unfinished(struct pipeline *pipeline, uint32_t slot, uint64_t frames)
{
    pipeline->output->unfinished = pipeline->output->slots[slot].unfinished =
        min_u64(frames, pipeline->pending.sequence + 1);
}

/*
 * Takes the oldest entry off the queue, and makes `pending` its descriptor. Returns the producer's
 * frames that it covers, which are still to be counted as delivered or as lost.
 */
static uint64_t dequeue(struct pipeline *pipeline)
{
    const struct job_frame *frame = queue_pop(&pipeline->queue);
    const struct slot *input = pipeline_slot(pipeline, frame);
    struct descriptor since = descriptor_since(&input->descriptor, pipeline->output->floor);
    uint64_t covers = pipeline->pending.covers;
    uint64_t missed = pipeline->pending.missed;

    if (since.session == pipeline->output->floor.session) {
        missed += pipeline->passed_over;
        pipeline->passed_over = 0;
    }
    descriptor_copy(&pipeline->pending, &input->descriptor, DESCRIPTOR_NONE);
    pipeline->pending.covers = covers;
    pipeline->pending.missed = missed + since.missed;
    pipeline->pending_committed_ns = input->committed_ns;
    pipeline->pending_lines = frame->input_lines;
    pipeline->pending_gap |= input->follows_gap;
    stream_release_pipeline(pipeline->input, frame->input_slot);
    return since.covers;
}

static uint64_t deliver_oldest(struct pipeline *pipeline)
{
    uint64_t frames = dequeue(pipeline);

    pipeline->pending.covers += frames;
    pipeline->output->counts.delivered += frames;
    return frames;
}

static void close_run(struct pipeline *pipeline)
{
    pipeline->average.lines = 0;
    pipeline->timeline.has_begun = false;
}

/* Publishes a run that was cut short, as a frame of its own. False while there is no slot. */
bool pipeline_flush_run(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (!pipeline->average.lines)
        return true;
    struct pool *outputs = &pipeline->output->pool;
    uint32_t slot = pool_take(outputs);

    if (slot == NO_SLOT)
        return false;
    const struct contract *contract = pipeline->contract;
    void *frame = pool_slot(outputs, slot);

    if (contract->list_lines) {
        *list_found(frame, contract->list_lines) = 0;
        finish_list(contract, pipeline->version->run, pipeline->average.lines, frame);
    } else {
        finish_run(contract, pipeline->version->run, pipeline->average.lines, frame, 0,
                   contract->sums.cells);
    }
    pipeline->output->slots[slot].times = pipeline->timeline.next;
    publish_result(dispatch, pipeline, slot, 1, pipeline->average.lines);
    note_unfinished(pipeline, slot,
                    shared_frames(pipeline, pipeline->carry.start, pipeline->carry.lines));
    close_run(pipeline);
    return true;
}

/* The open run holds sums from an engine that failed its self-test. */
void pipeline_discard_run(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (!pipeline->average.lines)
        return;
    close_run(pipeline);
    pipeline->output->counts.delivered -= pipeline->pending.covers;
    stream_count_loss(dispatch, pipeline->output, LOSS_FAILED, pipeline->pending.covers);
    pipeline->pending.missed += pipeline->pending.covers;
    pipeline->pending.covers = 0;
}

static void note_origin(const struct dispatch *dispatch, struct pipeline *pipeline,
                        const struct job *job)
{
    const struct descriptor *first = pipeline_oldest(pipeline);
    uint64_t last =
        pipeline_sequence(pipeline, queue_at(&pipeline->queue, job->first + job->frames - 1));

    doubt_extend(&job->engine->records[pipeline->number].since_test,
                 (struct doubt){last + 1 - first->sequence, first->sequence, first->timestamp_ns,
                                dispatch->turn});
    pipeline->blame.failures_in_a_row = 0;
}

/* False until the job's sums are folded. Unless other threads do that, a pass folds a stretch. */
static bool fold_sums(struct dispatch *dispatch, struct pipeline *pipeline, const struct job *job,
                      uint64_t *first_run_lines)
{
    struct pipeline_version *version = pipeline->version;
    struct fold *fold = &dispatch->folds[pipeline->number];
    bool is_left = dispatch->has_folders && version->contract->sums.cells > version->fold_cells;

    if (!fold->job) {
        fold->version = version;
        fold->job = job;
        fold->queue = &pipeline->queue;
        fold->outputs = &pipeline->output->pool;
        fold->lines = pipeline->average.lines;
        fold_begin(fold);
        dispatch->folders_news |= is_left;
    }
    if (!is_left)
        dispatch->progress |= fold_stretch(fold) != FOLDED_NOTHING;
    if (!fold_is_done(fold))
        return false;
    *first_run_lines = fold_first_run_lines(fold);
    pipeline->average.lines = fold_open_lines(fold);
    pool_return_from_job(&version->sums, job->sums_slot);
    fold->job = NULL;
    return true;
}

/* Gives the lines that the frame completes, if any, their times. */
static void time_results(struct pipeline *pipeline, const struct job *job,
                         const struct job_frame *frame, bool is_cut)
{
    const struct contract *contract = pipeline->contract;
    const struct slot *input = pipeline_slot(pipeline, frame);
    struct timed_frame timed = {
        .times = input->times,
        .is_raw = pipeline->input->intake != NULL,
        .kept_lines = contract_kept_lines(contract, frame->input_lines),
        .results = frame->output_lines,
        .is_cut = is_cut,
    };

    if (timed.is_raw) {
        timed.times.first.timestamp_ns = input->descriptor.timestamp_ns;
        timed.times.step = contract->input.samples;
        timed.times.sample_seconds = contract->sample_seconds;
        timed.times.split = NO_SPLIT;
    }
    timeline_pass(&pipeline->timeline, contract, job, &timed,
                  timed.results ? &pipeline->output->slots[frame->output_slot].times : NULL);
}

static bool retire_done(struct dispatch *dispatch, struct pipeline *pipeline, const struct job *job)
{
    const struct contract *contract = pipeline->contract;
    uint64_t whole_run = contract->run_lines * contract->frame_run;
    uint64_t averaged = whole_run;
    uint64_t input_lines = job->carry_lines;
    uint64_t output_lines = 0;
    bool has_run = pipeline->average.lines;

    if (job->sums_slot != NO_SLOT && !fold_sums(dispatch, pipeline, job, &averaged))
        return false;
    if (job->engine)
        note_origin(dispatch, pipeline, job);
    timeline_begin_job(&pipeline->timeline, contract, job, has_run);
    for (uint32_t i = 0; i < job->frames; i++) {
        const struct job_frame *frame = queue_at(&pipeline->queue, job->first + i);
        uint64_t unfinished = pipeline_slot(pipeline, frame)->unfinished;

        time_results(pipeline, job, frame, averaged != whole_run);
        uint64_t covers = deliver_oldest(pipeline);

        input_lines += contract_kept_lines(contract, frame->input_lines);
        if (!frame->output_lines)
            continue;
        output_lines += frame->output_lines;
        pipeline->output->pool.in_jobs--;
        publish_result(dispatch, pipeline, frame->output_slot, frame->output_lines, averaged);
        averaged = whole_run;
        if (contract_spans_frames(contract))
            unfinished = max_u64(
                unfinished,
                covers * shared_frames(pipeline, job_result_start(job, contract, output_lines),
                                       input_lines));
        note_unfinished(pipeline, frame->output_slot, unfinished);
    }
    return true;
}

static void retire_lost(struct dispatch *dispatch, struct pipeline *pipeline, const struct job *job)
{
    uint64_t frames = 0;

    for (uint32_t i = 0; i < job->frames; i++)
        frames += dequeue(pipeline);
    pipeline->pending.missed += frames;
    pipeline->pending_gap = true;
    pipeline->timeline.has_begun = false;
    stream_count_loss(dispatch, pipeline->output, job->cause, frames);
    if (job->cause == LOSS_FAILED && job->strikes.count >= STRIKES_THAT_FAIL &&
        blame_add_failure(&pipeline->blame))
        dispatch_add_event(dispatch, EVENT_DISABLED, pipeline->output, NULL);
}

/* Whether some of its frames are results that have come into doubt since it was planned. */
static bool has_doubtful_frames(const struct pipeline *pipeline, const struct job *job)
{
    for (uint32_t i = 0; pipeline->input->pipeline && i < job->frames; i++)
        if (pipeline_slot(pipeline, queue_at(&pipeline->queue, job->first + i))->in_doubt)
            return true;
    return false;
}

static bool retire_job(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct job *job = jobs_at(&pipeline->jobs, pipeline->jobs.first);

    if (job->state == JOB_DONE && !dispatch->folds[pipeline->number].job &&
        has_doubtful_frames(pipeline, job)) {
        job_give_up_slots(pipeline, job, NULL);
        *job = (struct job){JOB_LOST, LOSS_FAILED, job->first, job->frames, .sums_slot = NO_SLOT};
        dispatch->progress = true;
    }
    if (job->state == JOB_LOST && pipeline_flush_run(dispatch, pipeline))
        retire_lost(dispatch, pipeline, job);
    else if (job->state != JOB_DONE || !retire_done(dispatch, pipeline, job))
        return false;
    pipeline->jobs.first++;
    pipeline->last_turn = ++dispatch->turn;
    return true;
}

void pipeline_lose_open_group(struct dispatch *dispatch, struct pipeline *pipeline)
{
    uint32_t frames = group_open_frames(pipeline);

    if (!frames)
        return;
    pipeline_add_loss(pipeline, LOSS_INCOMPLETE, frames);
    retire_job(dispatch, pipeline);
}

void pipeline_finish_folding(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct fold *fold = &dispatch->folds[pipeline->number];

    while (fold->job)
        if (fold_stretch(fold) == FOLDED_NOTHING)
            retire_job(dispatch, pipeline);
}

/*
 * With no job left before a gap or an end mark: ends the open run, and passes the mark on. That
 * waits for a self-test, so that whoever has the mark knows of every frame in doubt.
 */
static bool cross_border(struct dispatch *dispatch, struct pipeline *pipeline)
{
    bool is_end = entry_is_mark(queue_at(&pipeline->queue, pipeline->queue.planned));

    if ((is_end && !pipeline_verify(dispatch, pipeline)) || !pipeline_flush_run(dispatch, pipeline))
        return false;
    if (is_end) {
        uint32_t mark = stream_take_mark(pipeline->output);

        if (mark == NO_SLOT)
            return false;
        pipeline->queue.planned++;
        /* Those that it covers were in a window that its input never finished. */
        pipeline->output->counts.produced += deliver_oldest(pipeline);
        publish_pending(dispatch, pipeline, mark, 0, 0);
    }
    pipeline_break_signal(pipeline);
    return true;
}

/* For a pipeline that leaves its input, with no job left and a mark free: its session ends here. */
void pipeline_leave_input(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct stream *input = pipeline->input;
    uint32_t at = 0;

    while (input->readers[at] != pipeline)
        at++;
    input->readers[at] = input->readers[--input->reader_count];
    pipeline->has_left = true;
    pipeline->output->counts.produced -= stream_in_flight(pipeline->output);
    while (!queue_is_empty(&pipeline->queue))
        stream_release_pipeline(input, queue_pop(&pipeline->queue)->input_slot);
    pipeline->queue.planned = pipeline->queue.queued;
    if (pipeline->pending.kind != DESCRIPTOR_FRAME)
        return;
    pipeline->pending.kind = DESCRIPTOR_FINISHED;
    pipeline->pending.sequence++;
    publish_pending(dispatch, pipeline, stream_take_mark(pipeline->output), 0, 0);
}

/* With no job left before the frames of the next version. */
static bool cross_to_version(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (pipeline_is_tested(dispatch, pipeline) || !pipeline_flush_run(dispatch, pipeline))
        return false;
    pipeline_take_version(dispatch, pipeline);
    return true;
}

static bool retire_next(struct dispatch *dispatch, struct pipeline *pipeline)
{
    if (jobs_count(&pipeline->jobs))
        return retire_job(dispatch, pipeline);
    if (pipeline->version->next && pipeline->version->next->from == pipeline->queue.planned)
        return cross_to_version(dispatch, pipeline);
    if (pipeline_at_border(pipeline))
        return cross_border(dispatch, pipeline);
    return pipeline_plan_loss(pipeline);
}

/* Whether a pipeline that it is below still has something to publish. */
static bool awaits_results(const struct pipeline *pipeline)
{
    FOR_EACH_UPWARDS (each, pipeline->input->pipeline)
        if (pipeline_work_left(each) || each->average.lines)
            return true;
    return false;
}

void pipeline_retire(struct dispatch *dispatch, struct pipeline *pipeline)
{
    while (retire_next(dispatch, pipeline))
        dispatch->progress = true;
    if (dispatch->stopping && queue_is_empty(&pipeline->queue) && !awaits_results(pipeline) &&
        pipeline_verify(dispatch, pipeline))
        pipeline_flush_run(dispatch, pipeline);
}
