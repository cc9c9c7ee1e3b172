/*
 * The results of a cycle of frames come round too. Some of those that have a mark in them are
 * worked out in float64 beforehand, and checked whenever they recur.
 */
#include "client/ctl/bench/probe.h"
#include "common/recipe/work.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PROBES 64
#define BYTES_A_LINE (512 * KIB) /* of input, at least: a check misses the cache for every bin */
#define MOST_BYTES_A_CHECK (64 * MIB) /* lines that follow each other miss it less */
#define BEARABLE_COST 128e6 /* of one run; beyond it, a constant signal is checked instead */

struct cycle_pattern {
    struct pattern head;
    struct cycle cycle;
    uint64_t signal_period; /* in lines of the signal */
    uint64_t output_period; /* in lines of the output */
    uint64_t check_period;  /* a multiple of that */
    struct probe probes[MOST_PROBES];
    uint32_t probe_count;
};

static struct probe probe_at(const struct cycle_pattern *pattern, uint64_t line, uint64_t lines)
{
    return (struct probe){.cycle = &pattern->cycle,
                          .recipe = pattern->cycle.recipe,
                          .signal_period = pattern->signal_period,
                          .line = line,
                          .lines = (uint32_t)lines};
}

/* The stream's end cuts a run short, which may be the only one. */
static int check_short_run(const struct cycle_pattern *pattern, const struct result_frame *frame,
                           struct error *error)
{
    const struct recipe *recipe = pattern->cycle.recipe;
    struct recipe *shorter = malloc(recipe->contract.bytes);
    struct probe probe = probe_at(pattern, 0, 1);

    if (shorter) {
        memcpy(shorter, recipe, recipe->contract.bytes);
        shorter->contract.run_lines = shorter->average.lines = frame->averaged;
    }
    probe.recipe = shorter;

    int result = shorter && probe_open(&probe) ? probe_check(&probe, frame, 0, error)
                                               : error_set(error, -ENOMEM, "out of memory");

    probe_close(&probe);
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

        if (recipe_has_frame_stage(probe->recipe) ? line == 0 && probe->lines == frame->lines
                                                  : line < frame->lines)
            result = probe_check(probe, frame, line, error);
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

static bool add_probe(struct cycle_pattern *pattern, uint64_t line, uint64_t lines)
{
    struct probe *probe = &pattern->probes[pattern->probe_count++];

    *probe = probe_at(pattern, line, lines);
    return probe_open(probe);
}

/* Each round takes one mark of every frame, in another line for each. */
static bool add_line_probes(struct cycle_pattern *pattern)
{
    const struct cycle *cycle = &pattern->cycle;
    struct probe any = probe_at(pattern, 0, 1);
    double most = fmin(ceil(AFFORDABLE_COST / probe_cost(&any)), MOST_PROBES);

    for (uint32_t i = 0; i < cycle->frames * cycle->marked_lines && pattern->probe_count < most;
         i++) {
        uint32_t frame = i % cycle->frames;
        uint32_t from_last = (i / cycle->frames + frame) % cycle->marked_lines;
        uint64_t line = line_with_mark(pattern, frame, cycle->marked_lines - 1 - from_last);

        if (!has_probe(pattern, line) && !add_probe(pattern, line, 1))
            return false;
    }
    return true;
}

/* The lines of the output's frame that begins with `line`. */
static uint64_t lines_from(const struct contract *contract, uint64_t line)
{
    uint64_t most = contract_most_result_lines(contract);

    if (most == 1 || !contract_spans_frames(contract))
        return most;

    uint64_t samples = contract_samples(contract, (line + 1) * contract->run_lines);

    return result_lines(contract, divide_up(samples, frame_samples(contract))) - line;
}

/* One frame after another. The first of a continuous signal may be unlike any that follows. */
static bool add_frame_probes(struct cycle_pattern *pattern)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    bool skips = contract->continuous && contract_most_result_lines(contract) > 1;
    uint64_t first = skips ? lines_from(contract, 0) : 0;
    double cost = 0;

    for (uint64_t line = first, lines;
         line < first + pattern->output_period && pattern->probe_count < MOST_PROBES;
         line += lines) {
        lines = lines_from(contract, line);

        struct probe next = probe_at(pattern, line, lines);

        cost += probe_cost(&next);
        if (pattern->probe_count > 0 &&
            (cost > AFFORDABLE_COST || contract->run_lines == ENDLESS_RUN))
            break;
        if (!add_probe(pattern, line % pattern->output_period, lines))
            return false;
    }
    return true;
}

static uint64_t common_multiple(uint64_t a, uint64_t b)
{
    return a ? a / common_divisor(a, b) * b : 0;
}

/* The signal recurs after so many frames, or with 0, is constant. */
static void set_period(struct cycle_pattern *pattern, uint64_t frames)
{
    const struct recipe *recipe = pattern->cycle.recipe;
    const struct contract *contract = &recipe->contract;
    uint64_t lines = contract->whole_frames ? contract->kept.lines : 1;

    frames = common_multiple(frames, contract->group_frames);
    frames = common_multiple(frames, recipe->scan.flip == FLIP_NONE ? 1 : 2);
    if (frames)
        lines = common_multiple(frames * frame_samples(contract), contract->hop) / contract->hop;
    pattern->signal_period = lines;
    pattern->output_period = reference_has_groups(recipe)
                                 ? result_lines(contract, frames)
                                 : lines / common_divisor(lines, contract->run_lines);
}

/* Small frames are checked only in some rounds of the output. */
static uint64_t choose_check_period(const struct cycle_pattern *pattern)
{
    const struct contract *contract = &pattern->cycle.recipe->contract;
    double bytes = (double)pattern->output_period / work_result_lines(contract) *
                   (double)geometry_bytes(&contract->input, contract->input.lines);
    uint64_t needed = 0;

    for (uint32_t i = 0; i < pattern->probe_count; i++)
        needed += min_u64((contract->list_lines ? 1 : pattern->probes[i].lines) * BYTES_A_LINE,
                          MOST_BYTES_A_CHECK);
    return pattern->output_period * (uint64_t)ceil((double)needed / bytes);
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
        probe_close(&pattern->probes[i]);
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

    set_period(pattern, pattern->cycle.frames);

    struct probe run = probe_at(pattern, 0, 1);
    bool is_constant = contract_has_runs(contract) && probe_cost(&run) > BEARABLE_COST;

    if (is_constant)
        set_period(pattern, 0);
    if (!cycle_draw(&pattern->cycle, is_constant) ||
        !(recipe_has_frame_stage(recipe) ? add_frame_probes : add_line_probes)(pattern)) {
        release(&pattern->head);
        return NULL;
    }
    pattern->check_period = choose_check_period(pattern);
    return &pattern->head;
}
