/* Takes one bin of many lines through the transforms, flip, scan and combine. */
#include "common/reference/column.h"

#include "common/reference/transforms.h"

#include <stdlib.h>

#define ON_A_LINE 1e-12 /* a position so near to a line, for its size, is off only by rounding */

struct column {
    const struct reference *reference;
    struct transforms *transforms;
    uint32_t step;       /* from one line to the next: the most channels on the way */
    union cell *cells;   /* [period][step] */
    union cell *uneven;  /* the same, under scan = sinusoid */
    double *positions;   /* where each line of an evened frame lies */
    uint64_t even_lines; /* of that frame */
};

static bool is_sinusoid(const struct recipe *recipe)
{
    return recipe->scan.kind == SCAN_SINUSOID;
}

bool column_needs_frames(const struct recipe *recipe)
{
    return recipe->steps & (STEP_BIT(line_fft) | STEP_BIT(scan));
}

static uint32_t transformed_channels(const struct reference *reference)
{
    return (uint32_t)max_u64(reference->recipe->channel_fft.size, reference->job.channels);
}

uint32_t column_channels(const struct reference *reference)
{
    const struct recipe *recipe = reference->recipe;

    if (recipe->combine.kind == COMBINE_STOKES)
        return STOKES_PARAMETERS;
    return recipe->combine.kind == COMBINE_SUM ? 1 : transformed_channels(reference);
}

static bool goes_by_frames(const struct reference *reference)
{
    return column_needs_frames(reference->recipe) || reference->job.frame_period;
}

uint64_t column_period(const struct reference *reference, struct frame_span frames)
{
    const struct recipe *recipe = reference->recipe;

    if (recipe->line_fft.size)
        return recipe->line_fft.size;
    if (is_sinusoid(recipe) || (frames.count > 1 && goes_by_frames(reference)))
        return frames.lines;
    return min_u64(reference->job.period, frames.lines);
}

struct column *column_open(const struct reference *reference, uint64_t period)
{
    uint32_t step = transformed_channels(reference);
    uint64_t uneven = is_sinusoid(reference->recipe) ? period : 1;
    struct column *column = malloc(sizeof(*column));

    if (!column)
        return NULL;
    *column = (struct column){
        .reference = reference,
        .transforms = transforms_open(reference),
        .step = step,
        .cells = calloc(period * step, sizeof(union cell)),
        .uneven = calloc(uneven * step, sizeof(union cell)),
        .positions = calloc(uneven, sizeof(double)),
    };
    if (column->transforms && column->cells && column->uneven && column->positions)
        return column;
    column_close(column);
    return NULL;
}

void column_close(struct column *column)
{
    if (!column)
        return;
    transforms_close(column->transforms);
    free(column->cells);
    free(column->uneven);
    free(column->positions);
    free(column);
}

/* The first `count` lines of one frame, after its flip. */
static void gather(const struct column *column, struct frame_span frame, uint32_t which,
                   uint64_t count, union cell *cells)
{
    const struct reference *reference = column->reference;
    const struct reference_job *job = &reference->job;
    enum flip flip = reference->recipe->scan.flip;
    bool is_flipped = flip != FLIP_NONE && job->inputs[frame.first].is_odd == (flip == FLIP_ODD);

    for (uint64_t i = 0; i < count; i++, cells += column->step) {
        uint64_t line = is_flipped ? frame.lines - 1 - i : i;
        uint64_t row = job->frame_period
                           ? frame.first % job->frame_period * job->period + line % job->period
                           : (frame.first_line + line) % job->period;

        for (size_t channel = 0; channel < job->channels; channel++) {
            size_t at = (row * job->channels + channel) * job->bins + which;

            cells[channel].disc = (struct disc){reference->values[at], reference->slack[at]};
        }
    }
}

static void place_lines(struct column *column, uint64_t lines)
{
    double last = (double)(lines - 1);

    for (uint64_t k = 0; k < lines; k++) {
        double position = k ? last / M_PI * acos(1 - 2 * (double)k / last) : 0;
        double nearest = round(position);

        column->positions[k] = fabs(position - nearest) < ON_A_LINE * position ? nearest : position;
    }
    column->even_lines = lines;
}

/* From the first `period` lines in `uneven`. */
static void even_out(struct column *column, uint64_t period, uint64_t lines, union cell *to)
{
    if (lines != column->even_lines)
        place_lines(column, lines);
    for (uint64_t k = 0; k < lines; k++) {
        uint64_t line = (uint64_t)column->positions[k];
        double past = column->positions[k] - (double)line;
        const union cell *before = column->uneven + line % period * column->step;
        const union cell *after = column->uneven + (line + (past > 0)) % period * column->step;

        for (uint32_t i = 0; i < column->step; i++) {
            struct interval sum =
                power_joined((struct interval){0, 0}, before[i].power, 1 - past, MERGE_SUM);

            to++->power = power_stored(power_joined(sum, after[i].power, past, MERGE_SUM));
        }
    }
}

static void combine(const struct column *column, union cell *line)
{
    struct interval sum = {0, 0};

    for (uint32_t i = 0; i < column->step; i++)
        sum = power_joined(sum, line[i].power, 1, MERGE_SUM);
    line->power = power_finished(sum, 1, sum_rounding(&column->reference->job, column->step));
}

/* Fills `count` lines. Where frames need not be known, `frame` may be several. */
static void take_frame(struct column *column, struct frame_span frame, uint32_t which,
                       uint64_t count, union cell *to)
{
    const struct recipe *recipe = column->reference->recipe;
    union cell *cells = is_sinusoid(recipe) ? column->uneven : to;
    uint64_t period = min_u64(column->reference->job.period, frame.lines);

    gather(column, frame, which, period, cells);
    period = transforms_run(column->transforms, cells, column->step, period, frame.lines);
    if (!results_keep_phase(recipe) && recipe->combine.kind != COMBINE_COHERENCE)
        for (uint64_t i = 0; i < period * column->step; i++)
            cells[i].power = disc_power(cells[i].disc);
    if (is_sinusoid(recipe)) {
        even_out(column, period, count, to);
        period = count;
    }
    for (uint64_t line = 0; recipe->combine.kind == COMBINE_SUM && line < period; line++)
        combine(column, to + line * column->step);
    for (uint64_t i = period * column->step; i < count * column->step; i++)
        to[i] = to[i - period * column->step];
}

struct series column_of(struct column *column, struct frame_span frames, uint32_t which)
{
    const struct reference *reference = column->reference;
    struct series series = {column->cells, column->step, column_period(reference, frames), 0, 0};

    if (frames.count == 1 || !goes_by_frames(reference)) {
        take_frame(column, frames, which, series.period, column->cells);
        return series;
    }
    for (uint64_t line = 0; line < frames.lines; frames.first++) {
        uint64_t lines = reference->job.inputs[frames.first].lines;
        struct frame_span frame = {frames.first, 1, frames.first_line + line, lines};

        take_frame(column, frame, which, lines, column->cells + line * column->step);
        line += lines;
    }
    return series;
}
