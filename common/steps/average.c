/* Joins each run of lines to one line. */
#include "common/steps/average.h"

#include "common/steps/phase.h"

/* clang-format off */
static const struct choice average_modes[] = {
    [AVERAGE_MEAN] = {.name = "mean"}, [AVERAGE_MAX] = {.name = "max"},
    [AVERAGE_PULSE_PAIR] = {.name = "pulse-pair"}, [AVERAGE_MIN] = {.name = "min"},
    [AVERAGE_KURTOSIS] = {.name = "kurtosis"}, {0}};

const struct key average_keys[] = {
    {STEP_KEY("average", average, lines), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), .blank = "all",
     .preset = "1", .help = "Lines whose power makes one result"},
    {STEP_KEY("average_mode", average, mode), CHOICE(average_modes), .preset = "mean",
     .help = "How those lines are joined. pulse-pair gives the phase from one line to the next. "
             "kurtosis is 1 for noise, less for a steady tone and more for bursts"},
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
    const struct contract *contract = c->contract;
    bool is_doppler = axis->unit && !axis_is_in(axis, "s");

    if (is_doppler)
        axis->first += axis->step * (double)(lines - 1) / 2;
    axis->step *= (double)lines;
    /* Runs of a source's Doppler lines that cross its frames lie nowhere. */
    if (lines == ENDLESS_RUN || (is_doppler && contract->kept.lines % contract->run_lines != 0))
        *axis = (struct axis){0};
}

/* For pulse-pair and kurtosis. */
static int compare_lines(const struct average_step *step, struct compilation *c)
{
    const char *mode = average_modes[step->mode].name;
    bool has_pairs = step->mode == AVERAGE_PULSE_PAIR;

    if (step->lines == 1)
        return step_refuse(c, "average_mode",
                           "average_mode = %s compares %s, so it needs average = 2 or more", mode,
                           has_pairs ? "each line with the next" : "the lines of a run");
    if (has_pairs && !c->shape.is_complex)
        return phase_refuse(c, "average_mode", "average_mode", mode);
    c->statistic = has_pairs ? STATISTIC_PAIRS : STATISTIC_KURTOSIS;
    c->ratio = has_pairs ? NULL : mode;
    return step_in_frame_stage(c, "average_mode", has_pairs);
}

static int choose_statistic(const struct average_step *step, struct compilation *c)
{
    if (statistic_is_cross(c->statistic) && step->mode != AVERAGE_MEAN)
        return step_refuse(c, "average_mode",
                           "combine takes the mean of each product of channels, so it cannot go "
                           "with average_mode = %s",
                           average_modes[step->mode].name);
    if (c->statistic == STATISTIC_COHERENCE && step->lines == 1)
        return step_refuse(c, "average",
                           "the coherence of a single line is always 1, so it needs average = 2 or "
                           "more");
    if (step->mode == AVERAGE_MIN && step->lines > 1)
        return step_in_frame_stage(c, "average_mode", false);
    if (step->mode == AVERAGE_PULSE_PAIR || step->mode == AVERAGE_KURTOSIS)
        return compare_lines(step, c);
    return 0;
}

int average_compile(const struct average_settings *settings, struct average_step *step,
                    struct compilation *c)
{
    static const enum merge rules[] = {
        [AVERAGE_MEAN] = MERGE_SUM,         [AVERAGE_MAX] = MERGE_MAX,
        [AVERAGE_PULSE_PAIR] = MERGE_PAIRS, [AVERAGE_MIN] = MERGE_MIN,
        [AVERAGE_KURTOSIS] = MERGE_SUM,
    };
    struct contract *contract = c->contract;

    step->mode = settings->mode;
    step->lines = contract->run_lines = settings->lines ? settings->lines : ENDLESS_RUN;
    if (choose_statistic(step, c) < 0)
        return -EINVAL;
    step->statistic = c->statistic;
    contract->sums = (struct accumulator){(uint64_t)c->shape.channels * c->shape.values,
                                          statistic_numbers(c->statistic), rules[step->mode]};
    if (step->lines == 1)
        return STEP_IDLE;
    if (contract->transformed_lines && average_within_frames(c, "line_fft") < 0)
        return -EINVAL;
    if (!statistic_is_complex(c->statistic))
        step_drop_phase(c, "average");
    widen_lines(step->lines, c);
    return STEP_ACTIVE;
}
