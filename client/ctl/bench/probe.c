/* Gives the reference the part of a cycle that some results come from. */
#include "client/ctl/bench/probe.h"

#include "common/reference/scene.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CHECKED_BINS 8

/* The job has all the different lines among those of a probe. */
struct source {
    struct reference_job job; /* but for its inputs */
    uint64_t frame;           /* of the cycle, in which it begins */
    uint64_t skipped;         /* lines of it before the probe's */
    uint64_t lines;
};

/* The lines of the signal that make so many of the output. */
static uint64_t lines_behind(const struct recipe *recipe, uint64_t results)
{
    const struct contract *contract = &recipe->contract;

    if (!reference_has_groups(recipe))
        return results * contract->run_lines;
    return results / contract_most_result_lines(contract) * contract->group_frames *
           contract->kept.lines;
}

/* Only all its cells say how many detections a list must have. */
static void choose_cells(const struct probe *probe, struct reference_job *job)
{
    const struct frame_stage_step *stage = &probe->recipe->frame_stage;
    bool takes_all = probe->recipe->contract.list_lines &&
                     (double)job->lines * stage->channels * stage->bins <= AFFORDABLE_COST;

    job->channels = takes_all ? stage->channels : probe->cycle->marked_channels;
    job->bins = takes_all ? stage->bins : (uint32_t)min_u64(stage->bins, CHECKED_BINS);
    if (probe->recipe->contract.list_lines && !takes_all)
        job->first_bin = scene_bin(probe->recipe, 0);
    reference_fit(probe->recipe, job);
}

static struct source source_of(const struct probe *probe)
{
    const struct contract *contract = &probe->recipe->contract;
    uint64_t unit = contract->whole_frames ? contract->kept.lines : 1;
    uint64_t first = lines_behind(probe->recipe, probe->line) % probe->signal_period;
    struct source source = {.skipped = first % unit,
                            .lines = lines_behind(probe->recipe, probe->lines)};
    uint64_t start = (first - source.skipped) * contract->hop;

    source.frame = start / frame_samples(contract);
    source.job.start = start % frame_samples(contract);
    source.job.lines = source.job.period =
        round_up(min_u64(source.skipped + source.lines, probe->signal_period), unit);
    choose_cells(probe, &source.job);
    return source;
}

double probe_cost(const struct probe *probe)
{
    const struct contract *contract = &probe->recipe->contract;
    struct reference_job job = source_of(probe).job;
    double frames = (double)job.lines / contract_mean_lines(contract);

    /* The reference walks the frames to find each line. */
    return (double)job.lines * job.channels * (contract->length + frames);
}

bool probe_open(struct probe *probe)
{
    const struct contract *contract = &probe->recipe->contract;
    struct source source = source_of(probe);
    uint64_t frames = divide_up(source.job.start + contract_samples(contract, source.job.lines),
                                frame_samples(contract));
    struct piece *inputs = calloc(frames, sizeof *inputs);
    struct reference reference = {0};

    if (!inputs)
        return false;
    for (uint64_t i = 0; i < frames; i++)
        inputs[i] = (struct piece){.data = cycle_frame(probe->cycle, source.frame + i),
                                   .lines = contract->kept.lines,
                                   .skipped = contract->kept.first_line,
                                   .is_odd = (source.frame + i) % 2};
    source.job.inputs = inputs;
    probe->part = (struct part){
        .phase = round_up(source.skipped, contract->run_lines) - source.skipped,
        .first_line = source.skipped,
        .lines = source.lines,
    };
    probe->bounds = reference_compute(probe->recipe, &source.job, &reference) < 0
                        ? NULL
                        : bounds_of(&reference, &probe->part);
    probe->list = calloc(contract->list_lines + 1, sizeof *probe->list);
    reference_free(&reference);
    free(inputs);
    return probe->bounds && probe->list;
}

void probe_close(struct probe *probe)
{
    bounds_free(probe->bounds);
    free(probe->list);
}

/* As an engine would have left it, had it searched `passed` more lines before the frame's. */
static struct piece copy_list(const struct probe *probe, const struct result_frame *frame,
                              uint32_t passed)
{
    memcpy(probe->list, frame->data, frame->listed * sizeof *probe->list);
    for (uint32_t i = 0; i < frame->listed; i++)
        probe->list[i].line += (float)passed;
    *list_found(probe->list, probe->recipe->contract.list_lines) = frame->listed + frame->omitted;
    return (struct piece){.data = probe->list, .lines = passed + probe->lines};
}

int probe_check(const struct probe *probe, const struct result_frame *frame, uint64_t line,
                struct error *error)
{
    const struct contract *contract = &probe->recipe->contract;
    struct part part = probe->part;
    uint32_t passed = (uint32_t)((part.phase + part.first_line) / contract->run_lines);
    struct piece outputs[] = {
        {.lines = passed},
        {.data = (char *)frame->data + geometry_bytes(&contract->output, line),
         .lines = probe->lines},
    };

    if (contract->list_lines)
        outputs[0] = copy_list(probe, frame, passed);
    part.outputs = outputs;
    part.output_count = contract->list_lines ? 1 : COUNT_OF(outputs);
    if (bounds_check(probe->bounds, &part, error) == 0)
        return 0;
    error_prefix(error, "a wrong result: in frame %" PRIu64, frame->sequence);
    return -EBADMSG;
}
