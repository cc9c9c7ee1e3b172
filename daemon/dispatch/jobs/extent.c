/*
 * Chooses the frames of a pipeline's next job. As a rule those are all that wait, up to a cap. But
 * a job that ends inside a run leaves sums, and one that ends inside a window leaves a carry, and
 * for long lines either is as large as a frame. Such a job goes on to where ending is cheap.
 */
#include "daemon/dispatch/jobs/extent.h"

#include "daemon/dispatch/core/group.h"

#include <math.h>

/* A job takes no further frame past either. Both are well past what hides a launch's cost. */
#define JOB_INPUT_BYTES (4 * MIB)
#define JOB_SAMPLES (UINT64_C(1) << 21)
/* Even a small carry or sums take a copy of their own over a link, so such jobs may be longer. */
#define COPYING_JOB_TIMES 8
#define OVERLAPPING_JOB_TIMES 16 /* where they leave much, and windows overlap too */
#define LIST_JOB_TIMES 3         /* lists take several launches more */

/*
 * Slots on the GPU have clients there, and processes take turns on it. So a kernel may wait for
 * some hundred microseconds, and a job should last as long: on the link, or else on the GPU alone.
 */
#define TURN_PART_TIMES 2
#define TURN_JOB_TIMES 256
#define SHORT_TURN_JOBS 2 /* so many at a time may be shorter, where the input is on the GPU */

/* Over a link, a part of overlapping windows takes several copies, and each leaves a gap. */
#define OVERLAPPING_PART_TIMES 2
/* Results that go back hide the overlap that goes up again, as so many times their bytes would. */
#define RESULTS_HIDING_TIMES 3

/* Ending is cheap once a job has moved so many times the bytes that it leaves. */
#define LINK_RATIO 16
#define CPU_RATIO 4     /* its work is slower, and short jobs spread over more cores */
#define CHEAP_LINES 256 /* or has computed so many lines, as where windows overlap much */
#define SMALL_LEAVINGS_BYTES (128 * KIB)
/* A stream that fills a link brings LINK_RATIO bytes in a third of this. */
#define PATIENCE_NS_PER_BYTE 1
/* A job that goes on takes this share of the slots: one gathers, two run, and one is folded. */
#define JOBS_IN_SLOTS 4
/* Workers cannot share a large frame that is transformed. Half of these keep four of them busy. */
#define UNCUT_FRAME_SLOTS 8

/* A job, if it ended after `frames`. */
struct extent {
    uint32_t frames;
    uint32_t outputs;
    uint64_t lines;
    uint64_t results;     /* output lines */
    uint64_t input_lines; /* kept ones, without the carry's */
};

static uint64_t sums_bytes(const struct contract *contract)
{
    return contract_has_runs(contract) ? accumulator_bytes(&contract->sums) : 0;
}

static uint64_t signal_bytes(const struct contract *contract, uint64_t samples)
{
    return samples * (contract->input.line_bits / contract->input.samples) / 8;
}

static uint64_t most_left_bytes(const struct contract *contract)
{
    return sums_bytes(contract) +
           (contract->continuous ? signal_bytes(contract, contract->length) : 0);
}

uint64_t extent_patience_ns(const struct contract *contract)
{
    uint64_t bytes = most_left_bytes(contract);

    return bytes < SMALL_LEAVINGS_BYTES ? 0 : bytes * PATIENCE_NS_PER_BYTE;
}

static bool has_costly_overlap(const struct contract *contract)
{
    return contract_uncut_lines(contract) > 1 && extent_patience_ns(contract);
}

uint64_t extent_input_slots(const struct contract *contract)
{
    if (contract_reshapes_frames(contract))
        return max_u64((uint64_t)JOBS_IN_SLOTS * contract->group_frames, UNCUT_FRAME_SLOTS);
    if (!extent_patience_ns(contract))
        return 0;
    uint64_t frame_bytes =
        geometry_bytes(&contract->input, contract->kept.lines) +
        geometry_bytes(&contract->output, contract_frame_lines(contract, 1) / contract->run_lines);
    uint64_t enough = divide_up(LINK_RATIO * most_left_bytes(contract), frame_bytes);
    uint64_t frames = 1;

    while (frames < min_u64(enough, JOB_MAX_FRAMES) &&
           (contract->continuous || frames * contract->kept.lines % contract->run_lines))
        frames++;
    /* Jobs hold at most half of the slots, and each worker needs one. */
    if (has_costly_overlap(contract))
        frames = max_u64(frames, 2 * (OVERLAPPING_JOB_TIMES * JOB_INPUT_BYTES / frame_bytes));
    return JOBS_IN_SLOTS * frames;
}

static bool is_full(const struct contract *contract, const struct extent *extent, uint64_t times)
{
    return extent->frames == JOB_MAX_FRAMES ||
           geometry_bytes(&contract->input, extent->input_lines) >= times * JOB_INPUT_BYTES ||
           contract_transformed_points(contract, extent->lines) >= (double)(times * JOB_SAMPLES);
}

static bool has_its_share(const struct pipeline *pipeline, const struct extent *extent)
{
    return extent->frames >=
               min_u64(pipeline->input->pool.shape.limit / JOBS_IN_SLOTS, JOB_MAX_FRAMES) ||
           extent->outputs >= max_u64(pipeline->output->pool.shape.limit / JOBS_IN_SLOTS, 1);
}

static uint64_t left_bytes(const struct contract *contract, const struct job *job,
                           const struct extent *extent)
{
    uint64_t samples = (job->carry_lines + extent->input_lines) * contract->kept.samples;
    uint64_t passed = min_u64(job->start + extent->lines * contract->hop, samples);

    return signal_bytes(contract, samples - passed) +
           ((job->phase + extent->lines) % contract->run_lines ? sums_bytes(contract) : 0);
}

static bool ends_cheaply(const struct engine_link *engine, const struct contract *contract,
                         const struct job *job, const struct extent *extent)
{
    uint64_t moved = geometry_bytes(&contract->input, extent->input_lines) +
                     geometry_bytes(&contract->output, extent->results);
    uint64_t ratio = engine->needs_cores ? CPU_RATIO : LINK_RATIO;

    return extent->lines >= CHEAP_LINES || moved >= ratio * left_bytes(contract, job, extent);
}

/* Those that cross the link. Lists are too small to count. */
static uint64_t crossing_bytes(const struct pipeline *pipeline, uint64_t input_lines,
                               uint64_t results)
{
    const struct contract *contract = pipeline->contract;
    bool results_cross = !pipeline->output->is_on_gpu && !contract->list_lines;

    return (pipeline->input->is_on_gpu ? 0 : geometry_bytes(&contract->input, input_lines)) +
           (results_cross ? geometry_bytes(&contract->output, results) : 0);
}

static uint64_t turn_link_bytes(const struct engine_link *engine)
{
    return TURN_PART_TIMES * (uint64_t)engine->part_bytes;
}

uint64_t extent_most_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                           const struct job *job)
{
    const struct contract *contract = pipeline->contract;

    return crossing_bytes(pipeline, (uint64_t)job->frames * contract->kept.lines,
                          job->lines / contract->run_lines / contract->frame_run) /
           turn_link_bytes(engine);
}

double extent_overlapping_parts(const struct engine_link *engine, const struct pipeline *pipeline,
                                const struct job *job)
{
    const struct contract *contract = pipeline->contract;
    double up =
        (double)geometry_bytes(&contract->input, job->frames * (uint64_t)contract->kept.lines);
    double back = (double)crossing_bytes(pipeline, 0, job->lines / contract->run_lines);

    return fmin((up / OVERLAPPING_PART_TIMES + back) / engine->part_bytes,
                (double)job->lines / (double)contract_uncut_lines(contract) *
                    (1 + RESULTS_HIDING_TIMES * back / up));
}

static bool is_long_enough(const struct engine_link *engine, const struct pipeline *pipeline,
                           const struct job *job, const struct extent *extent)
{
    const struct contract *contract = pipeline->contract;

    if (engine->needs_cores)
        return true;
    if (pipeline_has_gpu_slots(pipeline) && !is_full(contract, extent, TURN_JOB_TIMES) &&
        crossing_bytes(pipeline, extent->input_lines, extent->results) < turn_link_bytes(engine))
        return false;
    if (left_bytes(contract, job, extent))
        return is_full(contract, extent,
                       has_costly_overlap(contract) ? OVERLAPPING_JOB_TIMES : COPYING_JOB_TIMES) &&
               extent->lines >= contract_uncut_lines(contract);
    return !contract->list_lines || is_full(contract, extent, LIST_JOB_TIMES);
}

/* False where the next frame has not come, cannot join, or has no room for its result. */
static bool add_frame(struct pipeline *pipeline, const struct job *job, uint32_t output_slots,
                      struct extent *extent)
{
    const struct contract *contract = pipeline->contract;
    struct job_frame *frame = queue_at(&pipeline->queue, job->first + extent->frames);

    if (!pipeline_has(pipeline, job->first + extent->frames) || entry_is_mark(frame) ||
        pipeline_loses(pipeline, frame) || (extent->frames && pipeline_has_gap(pipeline, frame)))
        return false;
    uint64_t input_lines = extent->input_lines + contract_kept_lines(contract, frame->input_lines);
    uint64_t lines = contract_lines(contract, job->start, job->carry_lines + input_lines);
    uint64_t results =
        contract_has_runs(contract) ? (job->phase + lines) / contract->run_lines : lines;
    uint32_t outputs = extent->outputs + (results > extent->results);

    if (outputs > output_slots)
        return false;
    frame->output_lines = (uint32_t)(results - extent->results);
    *extent = (struct extent){extent->frames + 1, outputs, lines, results, input_lines};
    return true;
}

/* The same for a whole group, whose result goes with its last frame. */
static bool add_group(struct pipeline *pipeline, const struct job *job, uint32_t output_slots,
                      struct extent *extent)
{
    const struct contract *contract = pipeline->contract;
    uint32_t frames = contract->group_frames;
    uint64_t place = job->first + extent->frames;

    if (extent->outputs == output_slots || extent->frames + frames > JOB_MAX_FRAMES ||
        !pipeline_has(pipeline, place) || group_at(pipeline, place) != GROUP_WHOLE)
        return false;
    struct job_frame *last = queue_at(&pipeline->queue, place + frames - 1);
    uint32_t lines = contract_kept_lines(contract, last->input_lines);

    /* They may have been weighed for a job of other settings. */
    for (uint32_t i = 0; i < frames; i++)
        queue_at(&pipeline->queue, place + i)->output_lines = 0;
    last->output_lines = contract_result_lines(contract, lines);
    extent->frames += frames;
    extent->outputs++;
    extent->results += last->output_lines;
    extent->lines = extent->input_lines += (uint64_t)frames * lines;
    return true;
}

/*
 * Frames wait for more only where no result waits with them, or an earlier job is ahead of it
 * anyway. Returns until when, or 0.
 */
static uint64_t wait_until(const struct dispatch *dispatch, const struct pipeline *pipeline,
                           const struct job *job, const struct extent *extent)
{
    const struct job_frame *first = queue_at(&pipeline->queue, job->first);
    uint64_t until_ns =
        pipeline->input->slots[first->input_slot].committed_ns + pipeline->version->patience_ns;
    bool has_all = job->first + extent->frames == pipeline->queue.queued;
    bool may_wait = jobs_count(&pipeline->jobs) || (has_all && !extent->outputs);

    return may_wait && dispatch->now_ns < until_ns && !has_its_share(pipeline, extent) &&
                   !dispatch->stopping && !pipeline->changing && !pipeline->version->next
               ? until_ns
               : 0;
}

bool job_choose_extent(const struct dispatch *dispatch, const struct engine_link *engine,
                       struct pipeline *pipeline, struct job *job)
{
    const struct contract *contract = pipeline->contract;
    uint32_t output_slots =
        pipeline_denies_output(pipeline, job) ? 0 : pool_job_slots(&pipeline->output->pool);
    bool weighs = pipeline->version->patience_ns != 0;
    bool reshapes = contract_reshapes_frames(contract);
    struct extent extent = {0}, cheap = {0};
    bool is_complete = false;

    while (!is_complete && (reshapes ? add_group(pipeline, job, output_slots, &extent)
                                     : add_frame(pipeline, job, output_slots, &extent))) {
        if (!weighs || ends_cheaply(engine, contract, job, &extent))
            cheap = extent;
        is_complete =
            is_full(contract, &extent, 1) &&
            (has_its_share(pipeline, &extent) ||
             (cheap.frames == extent.frames && is_long_enough(engine, pipeline, job, &extent)));
    }
    if (pipeline->input->is_on_gpu && !is_complete &&
        jobs_count(&pipeline->jobs) >= SHORT_TURN_JOBS)
        return false;
    if (cheap.frames)
        extent = cheap;
    else if (extent.frames)
        pipeline->gathers_until_ns = wait_until(dispatch, pipeline, job, &extent);
    job->frames = extent.frames;
    job->outputs = extent.outputs;
    job->lines = extent.lines;
    return extent.frames && !pipeline->gathers_until_ns;
}
