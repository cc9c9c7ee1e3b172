/* Rebuilds a sampled part in private memory, and holds its result against the reference. */
#include "daemon/engine/live_check.h"

#include "common/reference/bounds.h"

#include <errno.h>
#include <string.h>

/* A larger part is run again only for the sampled lines, and its memory is not registered. */
#define WHOLE_RERUN_BYTES (64 * MIB)

/* The pieces are zeros, and take no memory, but where the sample lies. */
static bool rebuild(struct live_sample *sample)
{
    const unsigned char *from = sample->bytes;

    if (!private_part_map(&sample->copy, &sample->recipe->contract, true))
        return false;
    for (uint32_t i = 0; i < sample->segment_count; i++) {
        const struct live_segment *segment = &sample->segments[i];

        memcpy((char *)segment->piece->data + segment->offset, from, segment->bytes);
        from += segment->bytes;
    }
    return true;
}

/* The sampled result as a part of a job that begins with its source. */
static struct part part_of_run(const struct live_sample *sample, struct reference_job *job)
{
    const struct live_choice *choice = &sample->choice;
    const struct contract *contract = &sample->recipe->contract;

    job->inputs = sample->copy.inputs;
    job->start = sample->copy.part.start + choice->source.first * contract->hop;
    job->lines = choice->source.count;
    /* Where frames matter, the reference takes its first piece for the first frame. */
    for (; job->start >= (uint64_t)job->inputs->lines * contract->kept.samples; job->inputs++)
        job->start -= (uint64_t)job->inputs->lines * contract->kept.samples;
    return (struct part){.phase = sample->copy.part.phase + choice->source.first,
                         .first_line = choice->result.first - choice->source.first,
                         .lines = choice->result.count};
}

/* The slices of the sampled group, as a group of `frames` that are so short. */
static struct part part_of_group(const struct live_sample *sample, struct reference_job *job,
                                 struct piece *frames)
{
    const struct live_choice *choice = &sample->choice;
    uint32_t count = sample->recipe->contract.group_frames;

    for (uint32_t i = 0; i < count; i++) {
        frames[i] = sample->copy.inputs[choice->first_frame + i];
        frames[i].skipped += (uint32_t)live_slice_in(choice, sample->recipe, &frames[i]).first;
        frames[i].lines = (uint32_t)choice->slice.count;
    }
    job->inputs = frames;
    job->lines = count * choice->slice.count;
    return (struct part){.lines = job->lines};
}

/* NULL without memory. */
static struct bounds *find_bounds(const struct live_sample *sample)
{
    struct piece frames[LIMIT_REPEATS];
    struct reference_job job = sample->choice.values;
    struct part part = reference_has_groups(sample->recipe) ? part_of_group(sample, &job, frames)
                                                            : part_of_run(sample, &job);
    struct reference reference;

    job.period = job.lines;
    job.any_input = true;

    struct bounds *bounds = reference_compute(sample->recipe, &job, &reference) == 0
                                ? bounds_of(&reference, &part)
                                : NULL;

    reference_free(&reference);
    return bounds;
}

static int check_result(const struct live_sample *sample, const struct bounds *bounds,
                        struct error *error)
{
    return bounds_check_one(bounds, &sample->copy.part, sample->choice.first_output_line,
                            sample->choice.output_line, error);
}

/* In the shape that it had, so that a fault of one route or of one place in a job shows again. */
static int run_again(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
                     uint32_t worker, struct error *error)
{
    bool is_small = sample->copy.bytes <= WHOLE_RERUN_BYTES;
    int result = is_small ? private_part_share(&sample->copy, backend, error) : 0;
    struct part part = sample->copy.part;

    if (!is_small && !contract_needs_whole_jobs(&sample->recipe->contract)) {
        part.first_line = sample->choice.result.first;
        part.lines = sample->choice.result.count;
    }
    return result < 0 ? result : backend_run(plan, worker, &part, error);
}

int live_check(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
               uint32_t worker, struct error *error)
{
    if (!rebuild(sample))
        return LIVE_UNDECIDED;

    struct bounds *bounds = find_bounds(sample);
    int verdict = bounds ? LIVE_RIGHT : LIVE_UNDECIDED;

    if (bounds && check_result(sample, bounds, error) < 0) {
        verdict = run_again(sample, backend, plan, worker, error);
        if (verdict == 0)
            verdict = check_result(sample, bounds, error);
        if (verdict == 0 || verdict == -ENOMEM)
            verdict = LIVE_UNDECIDED;
    }
    if (verdict == -EBADMSG)
        error_prefix(error, "a live result was wrong (check the hardware and its driver)");
    bounds_free(bounds);
    private_part_unmap(&sample->copy, backend);
    return verdict;
}
