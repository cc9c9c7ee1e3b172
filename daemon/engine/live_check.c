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
static struct part part_of_result(const struct live_sample *sample)
{
    struct part part = sample->copy.part;

    part.phase += sample->source.first;
    part.first_line = sample->result.first - sample->source.first;
    part.lines = sample->result.count;
    return part;
}

/* NULL without memory. */
static struct bounds *find_bounds(const struct live_sample *sample, const struct part *result)
{
    const struct recipe *recipe = sample->recipe;
    const struct contract *contract = &recipe->contract;
    struct reference_job job = {
        .inputs = sample->copy.inputs,
        .start = sample->copy.part.start + sample->source.first * contract->hop,
        .lines = sample->source.count,
        .period = sample->source.count,
        .channels = 1,
        .bins = sample->bins,
        .first_channel = sample->channel,
        .first_bin = sample->first_bin,
        .any_input = true,
    };
    struct reference reference;

    /* Where frames matter, the reference takes its first piece for the first frame. */
    for (; job.start >= (uint64_t)job.inputs->lines * contract->kept.samples; job.inputs++)
        job.start -= (uint64_t)job.inputs->lines * contract->kept.samples;

    struct bounds *bounds =
        reference_compute(recipe, &job, &reference) == 0 ? bounds_of(&reference, result) : NULL;

    reference_free(&reference);
    return bounds;
}

/* In the shape that it had, so that a fault of one route or of one place in a job shows again. */
static int run_again(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
                     uint32_t worker, struct error *error)
{
    bool is_small = sample->copy.bytes <= WHOLE_RERUN_BYTES;
    int result = is_small ? private_part_share(&sample->copy, backend, error) : 0;
    struct part part = sample->copy.part;

    if (!is_small && !sample->recipe->contract.whole_frames) {
        part.first_line = sample->result.first;
        part.lines = sample->result.count;
    }
    return result < 0 ? result : backend_run(plan, worker, &part, error);
}

int live_check(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
               uint32_t worker, struct error *error)
{
    if (!rebuild(sample))
        return LIVE_UNDECIDED;

    struct part result = part_of_result(sample);
    struct bounds *bounds = find_bounds(sample, &result);
    int verdict = bounds ? LIVE_RIGHT : LIVE_UNDECIDED;

    if (bounds && bounds_check(bounds, &result, error) < 0) {
        verdict = run_again(sample, backend, plan, worker, error);
        if (verdict == 0)
            verdict = bounds_check(bounds, &result, error);
        if (verdict == 0 || verdict == -ENOMEM)
            verdict = LIVE_UNDECIDED;
    }
    if (verdict == -EBADMSG)
        error_prefix(error, "a live result was wrong (check the hardware and its driver)");
    bounds_free(bounds);
    private_part_unmap(&sample->copy, backend);
    return verdict;
}
