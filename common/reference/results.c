/* Takes each bin's column through average, repeats and bands. */
#include "common/reference/results.h"

#include "common/reference/column.h"
#include "common/reference/runs.h"

#include <errno.h>
#include <stdlib.h>

/* The work on one block. */
struct block_work {
    const struct reference *reference;
    const struct part *part;
    struct results *results;
    struct column *column;
    const struct result_block *block;
    struct frame_span frames; /* the first of a group, or else all */
    union cell *cells;        /* of one bin: [frames of a group][period][channels] */
    uint32_t *band_bins;      /* how many each band has taken in */
};

uint64_t layout_row(const struct result_layout *layout, uint64_t line)
{
    const struct result_block *block = layout->blocks;

    for (; line >= block->lines; block++)
        line -= block->lines;
    return block->first_row + line % block->period;
}

uint32_t layout_channel(const struct result_layout *layout, uint32_t which)
{
    return reference_joins_channels(layout->recipe)
               ? which
               : reference_channel(layout->recipe, &layout->job, which);
}

uint32_t layout_value(const struct result_layout *layout, uint32_t which)
{
    return layout->recipe->bands.count ? which : reference_bin(layout->recipe, &layout->job, which);
}

static struct frame_span first_frames(const struct reference *reference)
{
    const struct reference_job *job = &reference->job;
    struct frame_span frames = {.count = 1, .lines = job->lines};

    if (reference_has_groups(reference->recipe))
        frames.lines = job->inputs->lines;
    else if (reference->recipe->contract.whole_frames)
        for (uint64_t lines = job->inputs->lines; lines < job->lines;)
            lines += job->inputs[frames.count++].lines;
    return frames;
}

/* Its `lines` are 0 past the job's end. */
static struct frame_span next_group(const struct reference *reference, struct frame_span frame)
{
    uint32_t frames = reference->recipe->contract.group_frames;

    frame.first += frames;
    frame.first_line += frames * frame.lines;
    frame.lines =
        frame.first_line < reference->job.lines ? reference->job.inputs[frame.first].lines : 0;
    return frame;
}

/* Returns the longest period of a column. */
static uint64_t lay_out_blocks(const struct reference *reference, struct result_layout *layout)
{
    const struct recipe *recipe = reference->recipe;
    uint64_t longest = 1;
    uint64_t lines = 0;

    for (struct frame_span frames = first_frames(reference); frames.lines;
         frames = next_group(reference, frames)) {
        struct result_block *block = &layout->blocks[layout->block_count++];
        uint64_t period = column_period(reference, frames);

        block->lines = reference_has_groups(recipe)
                           ? max_u64(recipe->line_fft.size, frames.lines) / recipe->average.lines
                           : layout->runs.whole;
        block->period = min_u64(block->lines, period);
        block->first_row = layout->rows;
        layout->rows += block->period;
        lines += block->lines;
        longest = max_u64(longest, period);
    }
    layout->runs.whole = lines;
    return longest;
}

static void average(const struct block_work *work, struct series lines, uint32_t which,
                    union cell *to)
{
    const struct results *results = work->results;
    const struct result_layout *layout = &results->layout;
    const struct part *part = work->part;
    size_t cells = (size_t)layout->channels * layout->job.bins;

    for (uint32_t channel = 0; channel < layout->channels; channel++) {
        size_t cell = (size_t)channel * layout->job.bins + which;

        lines.first = part->first_line;
        lines.count = layout->runs.head_lines;
        run_numbers(work->reference, lines, channel, results->head + cell, cells);
        lines.first += lines.count;
        lines.count = layout->recipe->average.lines;
        for (uint64_t row = 0; row < work->block->period; row++, lines.first += lines.count)
            to[row * layout->channels + channel] = run_result(work->reference, lines, channel);
        lines.count = layout->runs.tail_lines;
        lines.first = part->first_line + part->lines - lines.count;
        run_numbers(work->reference, lines, channel, results->tail + cell, cells);
    }
}

static size_t block_lines_of_channels(const struct block_work *work)
{
    return work->block->period * work->results->layout.channels;
}

/* Leaves the results of one bin at the start of `cells`. */
static void compute_bin(const struct block_work *work, uint32_t which)
{
    uint32_t repeats = work->reference->recipe->contract.group_frames;
    size_t count = block_lines_of_channels(work);
    struct frame_span frames = work->frames;

    for (uint32_t i = 0; i < repeats; i++, frames.first++, frames.first_line += frames.lines)
        average(work, column_of(work->column, frames, which), which, work->cells + i * count);
    for (size_t i = 0; repeats > 1 && i < count; i++)
        work->cells[i].power = group_result(
            work->reference, (struct series){work->cells + i, count, repeats, 0, repeats});
}

/* Of the block's first line and channel. The same value of the next is `values` further on. */
static union cell *first_result(const struct block_work *work, uint32_t value)
{
    const struct result_layout *layout = &work->results->layout;

    return work->results->cells + work->block->first_row * layout->channels * layout->values +
           value;
}

static void add_to_band(const struct block_work *work, uint32_t number, uint32_t bin)
{
    const struct recipe *recipe = work->reference->recipe;
    const struct bin_band *band =
        (const struct bin_band *)recipe_at(recipe, recipe->bands.table) + number;
    uint32_t into = (bin + recipe->frame_stage.bins - band->first) % recipe->frame_stage.bins;
    double share = into == 0 ? band->first_share : into == band->count - 1 ? band->last_share : 1;
    double rounding = sum_rounding(&work->reference->job, band->count) + ROUNDING;
    union cell *to = first_result(work, number);

    if (into >= band->count)
        return;
    work->band_bins[number]++;
    for (size_t i = 0; i < block_lines_of_channels(work); i++, to += recipe->bands.count) {
        if (results_keep_phase(recipe))
            to->disc = disc_joined(to->disc, work->cells[i].disc, share * band->gain, rounding);
        else
            to->power = power_joined(to->power, work->cells[i].power, share,
                                     recipe->bands.mode == BAND_MAX ? MERGE_MAX : MERGE_SUM);
    }
}

/* A band with a bin that the reference left out may be anything. */
static void finish_band(const struct block_work *work, uint32_t number)
{
    const struct recipe *recipe = work->reference->recipe;
    const struct bin_band *band =
        (const struct bin_band *)recipe_at(recipe, recipe->bands.table) + number;
    bool is_whole = work->band_bins[number] == band->count;
    double rounding = sum_rounding(&work->reference->job, band->count);
    union cell *to = first_result(work, number);

    for (size_t i = 0; i < block_lines_of_channels(work); i++, to += recipe->bands.count) {
        if (results_keep_phase(recipe))
            to->disc = is_whole ? to->disc : ANY_DISC;
        else
            to->power = is_whole ? power_finished(to->power, band->gain, rounding) : ANY_VALUE;
    }
    work->band_bins[number] = 0;
}

static void compute_block(const struct block_work *work)
{
    const struct result_layout *layout = &work->results->layout;
    uint32_t bands = layout->recipe->bands.count;

    for (uint32_t which = 0; which < layout->job.bins; which++) {
        compute_bin(work, which);
        for (uint32_t number = 0; number < bands; number++)
            add_to_band(work, number, reference_bin(layout->recipe, &layout->job, which));
        for (size_t i = 0; !bands && i < block_lines_of_channels(work); i++)
            first_result(work, which)[i * layout->values] = work->cells[i];
    }
    for (uint32_t number = 0; number < bands; number++)
        finish_band(work, number);
}

int results_compute(const struct reference *reference, const struct part *part,
                    struct results *results)
{
    const struct recipe *recipe = reference->recipe;
    const struct contract *contract = &recipe->contract;
    struct result_layout *layout = &results->layout;

    *results = (struct results){
        .layout = {
            .recipe = recipe,
            .job = reference->job,
            .runs = runs_of(contract->run_lines, part->phase + part->first_line, part->lines),
            .channels = column_channels(reference),
            .values = recipe->bands.count ? recipe->bands.count : reference->job.bins,
            .blocks = calloc(reference_has_groups(recipe) ? PART_MAX_PIECES : 1,
                             sizeof(struct result_block)),
        }};
    if (!layout->blocks)
        return -ENOMEM;

    uint64_t period = lay_out_blocks(reference, layout);
    size_t sums = (size_t)contract->sums.numbers * layout->channels * reference->job.bins;
    struct block_work work = {
        .reference = reference,
        .part = part,
        .results = results,
        .column = column_open(reference, period),
        .block = layout->blocks,
        .frames = first_frames(reference),
        .cells = calloc(period * contract->group_frames * layout->channels, sizeof(union cell)),
        .band_bins = calloc(layout->values, sizeof(uint32_t)),
    };

    results->cells =
        calloc(layout->rows * layout->channels * layout->values + 1, sizeof(union cell));
    results->head = calloc(2 * sums, sizeof(struct interval));
    results->tail = results->head ? results->head + sums : NULL;

    bool ready = work.column && work.cells && work.band_bins && results->cells && results->head;

    for (; ready && work.frames.lines; work.frames = next_group(reference, work.frames)) {
        compute_block(&work);
        work.block++;
    }
    column_close(work.column);
    free(work.cells);
    free(work.band_bins);
    return ready ? 0 : -ENOMEM;
}

void results_free(struct results *results)
{
    free(results->layout.blocks);
    free(results->cells);
    free(results->head);
}
