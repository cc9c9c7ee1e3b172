/* Joins each run of lines to one line. */
#include "common/steps/average.h"

/* clang-format off */
static const struct choice average_modes[] = {
    [AVERAGE_MEAN] = {.name = "mean"}, [AVERAGE_MAX] = {.name = "max"},
    [AVERAGE_PULSE_PAIR] = {.name = "pulse-pair"}, {0}};

const struct key average_keys[] = {
    {STEP_KEY("average", average, lines), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), .blank = "all",
     .preset = "1", .help = "Lines whose power makes one result"},
    {STEP_KEY("average_mode", average, mode), CHOICE(average_modes), .preset = "mean",
     .help = "How those lines are joined. pulse-pair gives the phase from one line to the next"},
    {0}};
/* clang-format on */

int average_within_frames(struct compilation *c, const char *key)
{
    struct contract *contract = c->contract;
    uint32_t lines =
        contract->transformed_lines ? contract->transformed_lines : contract->kept.lines;

    if (lines % contract->run_lines != 0)
        return step_refuse(c, "average",
                           "with %s a run of lines cannot cross frames, so average must divide a "
                           "frame's %u lines; 'repeats' averages whole frames",
                           key, lines);
    contract->frame_run *= (uint32_t)contract->run_lines;
    contract->run_lines = 1;
    return 0;
}

/* A Doppler line lies in the middle of its run, and a time at its start. */
static void widen_lines(uint64_t lines, struct compilation *c)
{
    struct axis *axis = &c->shape.line_axis;

    if (c->contract->transformed_lines)
        axis->first += axis->step * (double)(lines - 1) / 2;
    axis->step *= (double)lines;
    if (lines == ENDLESS_RUN)
        *axis = (struct axis){0};
}

static int take_pairs(const struct average_step *step, struct compilation *c)
{
    if (step->lines == 1)
        return step_refuse(c, "average_mode",
                           "average_mode = pulse-pair compares each line with the next, so it "
                           "needs average = 2 or more");
    if (!c->shape.is_complex)
        return step_refuse(c, "average_mode",
                           "average_mode = pulse-pair needs the phase, and %s leaves only power; "
                           "remove one of them",
                           c->drops_phase);
    c->contract->sums.numbers = PAIR_NUMBERS;
    c->contract->sums.rule = MERGE_PAIRS;
    c->has_pairs = true;
    return step_in_frame_stage(c, "average_mode", true);
}

int average_compile(const struct average_settings *settings, struct average_step *step,
                    struct compilation *c)
{
    struct contract *contract = c->contract;

    step->mode = settings->mode;
    step->lines = contract->run_lines = settings->lines ? settings->lines : ENDLESS_RUN;
    contract->sums.cells = (uint64_t)c->shape.channels * c->shape.values;
    contract->sums.numbers = 1;
    contract->sums.rule = step->mode == AVERAGE_MEAN ? MERGE_SUM : MERGE_MAX;
    if (step->mode == AVERAGE_PULSE_PAIR && take_pairs(step, c) < 0)
        return -EINVAL;
    if (step->lines == 1)
        return STEP_IDLE;
    if (contract->transformed_lines && average_within_frames(c, "line_fft") < 0)
        return -EINVAL;
    if (step->mode != AVERAGE_PULSE_PAIR)
        step_drop_phase(c, "average");
    widen_lines(step->lines, c);
    return STEP_ACTIVE;
}
