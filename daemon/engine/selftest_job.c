/* Cuts a self-test's job into frames, outputs and parts. */
#include "daemon/engine/selftest_job.h"

#include "daemon/engine/selftest_size.h"

#include <string.h>

/* Into a frame of `first` lines, and others of up to `each`. Returns their count. */
static uint32_t cut_frames(struct piece *frames, uint64_t lines, uint64_t first, uint64_t each)
{
    uint32_t count = 0;

    /* Only a continuous signal's line can span this many frames, and the daemon joins those too. */
    each = max_u64(each, divide_up(lines, MAX_FRAMES));
    for (uint64_t next = first; lines > 0; next = each) {
        frames[count].lines = (uint32_t)min_u64(next, lines);
        lines -= frames[count++].lines;
    }
    return count;
}

/* The quick test has a border between frames, however large they are. */
static uint64_t first_input_lines(const struct contract *contract, const struct reference_job *job,
                                  enum selftest_depth depth)
{
    if (depth == SELFTEST_FULL)
        return contract->kept.lines;
    if (!contract->whole_frames)
        return 1;
    return job->lines / 2 >= contract_kept_lines(contract, contract->min_lines) &&
                   job->period == job->lines
               ? job->lines / 2
               : job->lines;
}

static void cut_signal(struct private_part *own, const struct contract *contract,
                       const struct reference_job *job, enum selftest_depth depth)
{
    uint64_t samples = job->start + contract_samples(contract, job->lines);
    uint64_t lines = divide_up(samples, contract->kept.samples);

    own->part.input_count = cut_frames(own->inputs, lines, first_input_lines(contract, job, depth),
                                       contract->kept.lines);
}

static void cut_results(struct private_part *own, const struct contract *contract,
                        enum selftest_depth depth)
{
    uint64_t runs =
        own->part.lines / contract->run_lines + (contract_has_runs(contract) ? SPARE_RUNS : 0);
    uint64_t each = contract_most_result_lines(contract);

    own->part.output_count =
        cut_frames(own->outputs, runs, depth == SELFTEST_QUICK ? 1 : each, each);
}

static void cut_groups(struct private_part *own, const struct contract *contract, uint64_t frames)
{
    uint32_t lines = own->inputs->lines;

    own->part.output_count = (uint32_t)(frames / contract->group_frames);
    for (uint32_t i = 0; i < own->part.output_count; i++)
        own->outputs[i].lines = contract_result_lines(contract, lines);
}

void selftest_job_shape(struct selftest_job *job, const struct recipe *recipe,
                        enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    struct private_part *own = &job->own;

    job->reference = selftest_size(recipe, depth);
    job->reference.inputs = own->inputs;
    own->part = (struct part){.inputs = own->inputs,
                              .input_count = job->reference.frame_period,
                              .outputs = own->outputs,
                              .start = job->reference.start,
                              .lines = job->reference.lines};
    for (uint32_t i = 0; i < job->reference.frame_period; i++)
        own->inputs[i].lines = (uint32_t)(own->part.lines / selftest_frames(recipe, depth));
    if (!job->reference.frame_period)
        cut_signal(own, contract, &job->reference, depth);
    if (reference_has_groups(recipe))
        cut_groups(own, contract, selftest_frames(recipe, depth));
    else
        cut_results(own, contract, depth);
    /* One skipped line tries that path, and takes little memory. */
    own->inputs->skipped = contract->kept.first_line > 0;
}

static void repeat_frames(struct private_part *own)
{
    uint32_t distinct = own->part.input_count;

    own->part.input_count = (uint32_t)(own->part.lines / own->inputs->lines);
    for (uint32_t i = 0; i < own->part.input_count; i++) {
        own->inputs[i] = own->inputs[i % distinct];
        own->inputs[i].is_odd = i % 2;
    }
}

/* Alone, from the job's second line, and finishing an open run. */
static void vary_part(struct part *part, const struct contract *contract, enum selftest_depth depth)
{
    bool is_whole = contract_needs_whole_jobs(contract);
    uint64_t run_lines = contract->run_lines;

    part->alone = true;
    part->first_line = part->lines > 1 && !is_whole;
    part->lines -= part->first_line;
    if (run_lines == ENDLESS_RUN) {
        part->phase = 1;
    } else if (contract_has_runs(contract)) {
        uint64_t head = min_u64(selftest_head_lines(contract, depth), divide_up(part->lines, 2));
        uint64_t rest = part->lines - head;

        /* A tail as long as the head, where the recipe lets a part end anywhere. */
        if (!is_whole)
            part->lines -= (rest - min_u64(head, rest)) % run_lines;
        part->phase = run_lines - part->first_line - head;
    }
}

/* Lists are only for the lines that the part completes. */
static void trim_lists(struct part *part, struct piece *lists, const struct contract *contract)
{
    uint64_t left = (part->phase + part->lines) / contract->run_lines;

    memcpy(lists, part->outputs, part->output_count * sizeof(*lists));
    part->outputs = lists;
    for (part->output_count = 0; left > 0; left -= lists[part->output_count++].lines)
        lists[part->output_count].lines = (uint32_t)min_u64(lists[part->output_count].lines, left);
}

void selftest_job_make_parts(struct selftest_job *job, const struct recipe *recipe,
                             enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;

    if (job->reference.frame_period)
        repeat_frames(&job->own);
    job->parts[0] = job->parts[1] = job->own.part;
    vary_part(&job->parts[1], contract, depth);
    for (size_t i = 0; i < COUNT_OF(job->parts); i++)
        if (contract->list_lines && contract_has_runs(contract))
            trim_lists(&job->parts[i], job->outputs[i], contract);
}
