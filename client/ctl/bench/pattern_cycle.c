/*
 * The results of a cycle of frames come round too. Some of those that have a mark in them are
 * worked out in float64 beforehand, and checked whenever they recur.
 */
#include "client/ctl/bench/cycle.h"
#include "client/ctl/bench/pattern.h"
#include "common/reference/bounds.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CHECKED_BINS 8
#define MOST_PROBES 64
#define BYTES_A_CHECK (512 * KIB) /* of input, at least: a check misses the cache for every bin */

/* In samples that the reference reads. */
#define AFFORDABLE_COST 12e6 /* of all probes together, unless that would leave none */
#define BEARABLE_COST 128e6  /* of one; beyond it, a constant signal is checked instead */

/* One line of the output, and its bounds. */
struct probe {
    uint64_t line;
    struct part part;
    struct bounds *bounds;
};

struct cycle_pattern {
    struct pattern head;
    struct cycle cycle;
    uint64_t signal_period; /* in lines of the signal */
    uint64_t output_period; /* in lines of the output */
    uint64_t check_period;  /* a multiple of that */
    struct probe probes[MOST_PROBES];
    uint32_t probe_count;
};

static uint64_t frame_samples(const struct contract *contract)
{
    return (uint64_t)contract->kept.lines * contract->kept.samples;
}

static uint64_t frames_of(const struct contract *contract, const struct reference_job *job)
{
    return divide_up(job->start + contract_samples(contract, job->lines), frame_samples(contract));
}

/*
 * The job, but for its inputs, that has all the different lines among `lines` from line `first` of
 * the signal. It begins in frame `*frame` of the cycle, and they begin at its line `*skipped`.
 */
static struct reference_job job_for(const struct cycle_pattern *pattern, uint64_t first,
                                    uint64_t lines, uint64_t *frame, uint64_t *skipped)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    uint64_t unit = contract->whole_frames ? contract->kept.lines : 1;

    first %= pattern->signal_period;
    *skipped = first % unit;

    uint64_t start = (first - *skipped) * contract->hop;
    uint64_t period = round_up(min_u64(*skipped + lines, pattern->signal_period), unit);

    *frame = start / frame_samples(contract);
    return (struct reference_job){
        .start = start % frame_samples(contract),
        .lines = period,
        .period = period,
        .channels = pattern->cycle.marked_channels,
        .bins = (uint32_t)min_u64(contract->output.samples, CHECKED_BINS),
    };
}

static double probe_cost(const struct cycle_pattern *pattern)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    uint64_t frame;
    uint64_t skipped;
    struct reference_job job = job_for(pattern, 0, contract->run_lines, &frame, &skipped);
    double frames = (double)job.lines / contract_mean_lines(contract);

    /* The reference walks the frames to find each line. */
    return (double)job.lines * job.channels * (contract->length + frames);
}

/*
 * For a run of `recipe` from line `first` of the signal. The recipe is the cycle's, or differs in
 * the length of its runs. False without memory.
 */
static bool bound_probe(const struct cycle_pattern *pattern, const struct recipe *recipe,
                        uint64_t first, struct probe *probe)
{
    const struct contract *contract = &recipe->contract;
    uint64_t run = contract->run_lines;
    uint64_t frame;
    uint64_t skipped;
    struct reference_job job = job_for(pattern, first, run, &frame, &skipped);
    uint64_t frames = frames_of(contract, &job);
    struct piece *inputs = calloc(frames, sizeof *inputs);
    struct reference reference = {0};

    if (!inputs)
        return false;
    for (uint64_t i = 0; i < frames; i++)
        inputs[i] = (struct piece){.data = cycle_frame(&pattern->cycle, frame + i),
                                   .lines = contract->kept.lines,
                                   .skipped = contract->kept.first_line};
    job.inputs = inputs;
    probe->part = (struct part){
        .phase = round_up(skipped, run) - skipped, .first_line = skipped, .lines = run};
    probe->bounds = reference_compute(recipe, &job, &reference) < 0
                        ? NULL
                        : bounds_of(&reference, &probe->part);
    reference_free(&reference);
    free(inputs);
    return probe->bounds != NULL;
}

static int check_probe(const struct probe *probe, const struct result_frame *frame,
                       const void *line, struct error *error)
{
    struct part part = probe->part;
    const struct piece outputs[] = {
        {.lines = (uint32_t)((part.phase + part.first_line) / part.lines)}, /* passed over */
        {.data = (void *)line, .lines = 1},
    };

    part.outputs = outputs;
    if (bounds_check(probe->bounds, &part, error) == 0)
        return 0;
    error_prefix(error, "a wrong result: in frame %" PRIu64, frame->sequence);
    return -EBADMSG;
}

/* The stream's end cuts a run short, which may be the only one. */
static int check_short_run(const struct cycle_pattern *pattern, const struct result_frame *frame,
                           struct error *error)
{
    const struct recipe *recipe = pattern->cycle.recipe;
    struct recipe *shorter = malloc(recipe->contract.bytes);
    struct probe probe = {0};

    if (shorter) {
        memcpy(shorter, recipe, recipe->contract.bytes);
        shorter->contract.run_lines = frame->averaged;
    }

    int result = shorter && bound_probe(pattern, shorter, 0, &probe)
                     ? check_probe(&probe, frame, frame->data, error)
                     : error_set(error, -ENOMEM, "out of memory");

    bounds_free(probe.bounds);
    free(shorter);
    return result;
}

static int check(const struct pattern *head, const struct result_frame *frame, struct error *error)
{
    const struct cycle_pattern *pattern = (const struct cycle_pattern *)head;
    const struct contract *contract = &pattern->cycle.recipe->contract;
    uint64_t first = frame->first_line % pattern->check_period;
    int result = 0;

    if (frame->averaged < contract->run_lines)
        return frame->first_line ? 0 : check_short_run(pattern, frame, error);
    for (uint32_t i = 0; result == 0 && i < pattern->probe_count; i++) {
        const struct probe *probe = &pattern->probes[i];
        uint64_t line = probe->line + (probe->line < first ? pattern->check_period : 0) - first;

        if (line < frame->lines)
            result = check_probe(
                probe, frame, (const char *)frame->data + geometry_bytes(&contract->output, line),
                error);
    }
    return result;
}

/* The line of the output that has a mark nearest to the middle of one of its windows. */
static uint64_t line_with_mark(const struct cycle_pattern *pattern, uint32_t frame, uint32_t marked)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    uint64_t line = reference_spread(marked, pattern->cycle.marked_lines, contract->kept.lines);
    uint64_t sample = frame * frame_samples(contract) + line * contract->kept.samples +
                      contract->kept.samples / 2 + contract->hop / 2;

    return (sample - min_u64(sample, contract->length / 2)) / contract->hop / contract->run_lines %
           pattern->output_period;
}

static bool has_probe(const struct cycle_pattern *pattern, uint64_t line)
{
    for (uint32_t i = 0; i < pattern->probe_count; i++)
        if (pattern->probes[i].line == line)
            return true;
    return false;
}

/* Each round takes one mark of every frame, in another line for each. */
static bool add_probes(struct cycle_pattern *pattern)
{
    const struct cycle *cycle = &pattern->cycle;
    uint64_t run = cycle->recipe->contract.run_lines;
    double most = fmin(ceil(AFFORDABLE_COST / probe_cost(pattern)), MOST_PROBES);

    for (uint32_t i = 0; i < cycle->frames * cycle->marked_lines && pattern->probe_count < most;
         i++) {
        uint32_t frame = i % cycle->frames;
        uint32_t from_last = (i / cycle->frames + frame) % cycle->marked_lines;
        uint64_t line = line_with_mark(pattern, frame, cycle->marked_lines - 1 - from_last);
        struct probe *probe = &pattern->probes[pattern->probe_count];

        if (has_probe(pattern, line))
            continue;
        probe->line = line;
        if (!bound_probe(pattern, cycle->recipe, line * run, probe))
            return false;
        pattern->probe_count++;
    }
    return true;
}

static void set_period(struct cycle_pattern *pattern, uint64_t lines)
{
    pattern->signal_period = lines;
    pattern->output_period =
        lines / common_divisor(lines, pattern->cycle.recipe->contract.run_lines);
}

/* Small frames are checked only in some rounds of the output. */
static uint64_t choose_check_period(const struct cycle_pattern *pattern)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    double frames = (double)pattern->output_period * (double)contract->run_lines /
                    contract_mean_lines(contract);
    double bytes = frames * (double)geometry_bytes(&contract->input, contract->input.lines);

    return pattern->output_period *
           (uint64_t)ceil((double)(pattern->probe_count * BYTES_A_CHECK) / bytes);
}

static void fill(const struct pattern *head, void *frame)
{
    const struct cycle *cycle = &((const struct cycle_pattern *)head)->cycle;
    const struct geometry *input = &cycle->recipe->contract.input;

    memcpy(frame, cycle->data, geometry_bytes(input, input->lines));
}

static void mark(const struct pattern *head, void *frame, uint64_t sequence)
{
    cycle_mark(&((const struct cycle_pattern *)head)->cycle, frame, sequence);
}

static void release(struct pattern *head)
{
    struct cycle_pattern *pattern = (struct cycle_pattern *)head;

    for (uint32_t i = 0; i < pattern->probe_count; i++)
        bounds_free(pattern->probes[i].bounds);
    free(pattern->cycle.data);
    free(pattern);
}

struct pattern *pattern_of_cycle(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    struct cycle_pattern *pattern = calloc(1, sizeof *pattern);

    if (!pattern)
        return NULL;
    pattern->cycle = cycle_outline(recipe);
    pattern->head = (struct pattern){fill, mark, check, release, pattern->cycle.marks[0].offset};

    uint64_t samples = pattern->cycle.frames * frame_samples(contract);

    set_period(pattern, samples / common_divisor(samples, contract->hop));

    bool is_constant = contract_has_runs(contract) && probe_cost(pattern) > BEARABLE_COST;

    if (is_constant)
        set_period(pattern, contract->whole_frames ? contract->kept.lines : 1);
    if (!cycle_draw(&pattern->cycle, is_constant) || !add_probes(pattern)) {
        release(&pattern->head);
        return NULL;
    }
    pattern->check_period = choose_check_period(pattern);
    return &pattern->head;
}
