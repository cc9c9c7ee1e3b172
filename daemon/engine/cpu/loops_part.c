/* Walks the lines and channels of a part, and takes each through the chain while it is in cache. */
#include "daemon/engine/cpu/loops.h"

/* Of one line. Over more, the processor's own prefetcher is up to speed. */
#define PREFETCH_BYTES (16 * KIB)

/* A place in a list of pieces. It moves only forward, and past a piece's end only when settled. */
struct cursor {
    const struct piece *piece;
    uint64_t line;
    uint64_t sample;
};

/* One channel's way through a part. */
struct walk {
    const struct backend_plan *plan;
    const struct workspace *space;
    const struct part *part;
    uint32_t channel;                   /* of the output */
    const struct step_decoder *decoder; /* that channel's */
    struct cursor input;
    struct cursor output;
    uint64_t run_lines; /* those that the open run has had, in this part or before */
    bool in_head;
};

static void settle(struct cursor *cursor)
{
    while (cursor->line >= cursor->piece->lines) {
        cursor->line -= cursor->piece->lines;
        cursor->piece++;
    }
}

static void skip_samples(struct cursor *cursor, uint64_t count, uint32_t line_samples)
{
    if (count == line_samples) {
        cursor->line++;
        return;
    }
    cursor->sample += count;
    cursor->line += cursor->sample / line_samples;
    cursor->sample %= line_samples;
}

/* Decodes the line at `input` into `samples`, and moves on to the next. */
static void read_line(const struct walk *walk, struct cursor *input)
{
    const struct backend_plan *plan = walk->plan;
    const struct contract *contract = &plan->recipe->contract;
    float *to = walk->space->samples;

    settle(input);

    struct cursor from = *input;

    for (uint32_t left = contract->length; left > 0; from.line++, from.sample = 0) {
        settle(&from);

        struct excerpt excerpt = {
            .data = from.piece->data,
            .line_bit = piece_line_bit(from.piece, contract->input.line_bits, from.line),
            .first = contract->kept.first_sample + (uint32_t)from.sample,
            .count = (uint32_t)min_u64(left, contract->kept.samples - from.sample),
        };

        decode_samples(plan, walk->space, walk->decoder, &excerpt, to);
        to += (size_t)excerpt.count * plan->components;
        left -= excerpt.count;
    }
    skip_samples(input, contract->hop, contract->kept.samples);
}

/* An address and not a pointer, since it may lie past a piece's end, which a prefetch forgives. */
static void prefetch(uintptr_t address, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += CACHE_LINE)
        __builtin_prefetch((const void *)(address + done));
}

/* Asks for those samples of the line at `input` that the line before it did not have. */
static void prefetch_input(const struct walk *walk, const struct cursor *input)
{
    const struct contract *contract = &walk->plan->recipe->contract;
    const struct geometry *geometry = &contract->input;
    uint32_t fresh = (uint32_t)min_u64(contract->hop, contract->length);
    uint32_t first =
        contract->kept.first_sample + (uint32_t)input->sample + contract->length - fresh;
    uint64_t code_bits = sample_type_bits(geometry->format.type);
    uint64_t bit = piece_line_bit(input->piece, geometry->line_bits, input->line) +
                   code_index(geometry, walk->decoder->channel, first) * code_bits;

    if (geometry->planar || walk->channel == 0)
        prefetch((uintptr_t)input->piece->data + bit / 8,
                 min_u64(code_index(geometry, 0, fresh) * code_bits / 8, PREFETCH_BYTES));
}

/* Where this channel goes in line `line` of the output's piece, in bytes. */
static size_t output_offset(const struct walk *walk, uint64_t line)
{
    return (line * walk->plan->recipe->contract.output.channels + walk->channel) *
           walk->plan->channel_bytes;
}

/* Asks for half 0 or 1 of the place of the result after this one. */
static void prefetch_output(const struct walk *walk, size_t half)
{
    size_t bytes = min_u64(walk->plan->channel_bytes, PREFETCH_BYTES) / 2;

    if (!contract_has_runs(&walk->plan->recipe->contract) && !streams_results(walk->plan))
        prefetch((uintptr_t)walk->output.piece->data + output_offset(walk, walk->output.line + 1) +
                     half * bytes,
                 bytes);
}

/*
 * Takes the line at `input` as far as `bins`, and moves on to the next. The transform touches only
 * the cache, so memory fetches the next line meanwhile, in bursts that its queues can take.
 */
static void transform_line(const struct walk *walk, struct cursor *input)
{
    const struct backend_plan *plan = walk->plan;
    const struct workspace *space = walk->space;

    read_line(walk, input);
    subtract_background(plan, space);
    shape_signal(plan, space);
    prefetch_input(walk, input);
    fftwf_execute_dft(plan->transform, (fftwf_complex *)space->signal,
                      (fftwf_complex *)space->transformed);
    prefetch_output(walk, 0);
    keep_bins(plan, space);
    prefetch_output(walk, 1);
}

static void find_frame_mean(const struct walk *walk)
{
    const struct workspace *space = walk->space;
    size_t count = walk->plan->line_floats;
    struct cursor input = walk->input;
    uint32_t lines = input.piece->lines;

    memset(space->sample_sums, 0, count * sizeof(double));
    for (uint32_t line = 0; line < lines; line++) {
        read_line(walk, &input);
        add_samples(walk->plan, space);
    }
    for (size_t i = 0; i < count; i++)
        space->frame_mean[i] = (float)(space->sample_sums[i] / lines);
}

/* Costs a second transform of each line, and so no memory that grows with the frame. */
static void find_fixed_pattern(const struct walk *walk)
{
    struct cursor input = walk->input;
    uint32_t lines = input.piece->lines / FIXED_PATTERN_RUNS;

    for (uint32_t run = 0; run < FIXED_PATTERN_RUNS; run++) {
        for (uint32_t line = 0; line < lines; line++) {
            transform_line(walk, &input);
            add_moments(walk->plan, walk->space);
        }
        choose_pattern(walk->plan, walk->space, lines, run == 0);
    }
}

static void study_frame(const struct walk *walk)
{
    if (walk->plan->recipe->background.kind == BACKGROUND_FRAME_MEAN)
        find_frame_mean(walk);
    if (walk->plan->recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE)
        find_fixed_pattern(walk);
}

static void *take_output(struct walk *walk)
{
    settle(&walk->output);
    return (char *)walk->output.piece->data + output_offset(walk, walk->output.line++);
}

/* Hands on `run_sums`, to `sums` where the run is not whole, and empties them. */
static void close_run(struct walk *walk, const struct piece *sums)
{
    size_t bytes = walk->plan->bin_count * sizeof(double);

    if (sums)
        memcpy((char *)sums->data + walk->channel * bytes, walk->space->run_sums, bytes);
    else
        write_run(walk->plan, walk->space, take_output(walk));
    memset(walk->space->run_sums, 0, bytes);
    walk->run_lines = 0;
    walk->in_head = false;
}

/* `lines` ends with a run, or with the part. */
static void walk_lines(struct walk *walk, uint64_t lines)
{
    const struct backend_plan *plan = walk->plan;
    const struct contract *contract = &plan->recipe->contract;

    for (uint64_t line = 0; line < lines; line++) {
        settle(&walk->input);
        if (walk->input.line == 0)
            study_frame(walk);
        transform_line(walk, &walk->input);
        correct_bins(plan, walk->space);
        if (!contract_has_runs(contract)) {
            write_bins(plan, walk->space, take_output(walk));
            continue;
        }
        add_powers(plan, walk->space, walk->space->run_sums);
        if (++walk->run_lines == contract->run_lines)
            close_run(walk, walk->in_head ? &walk->part->head : NULL);
    }
    if (walk->run_lines > 0)
        close_run(walk, walk->in_head ? &walk->part->head : &walk->part->tail);
}

/* A tile ends with a run, so that the sums of one channel at a time are enough. */
static uint64_t tile_lines(const struct walk *walk, uint64_t left)
{
    const struct contract *contract = &walk->plan->recipe->contract;

    if (contract->whole_frames)
        return left;
    return min_u64(left, round_up(walk->run_lines + walk->plan->tile_lines, contract->run_lines) -
                             walk->run_lines);
}

static void run_part(const struct backend_plan *plan, const struct workspace *space,
                     const struct part *part)
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t position = part->phase + part->first_line;
    struct walk walk = {
        .plan = plan,
        .space = space,
        .part = part,
        .input = {.piece = part->inputs},
        .output = {.piece = part->outputs, .line = divide_up(position, contract->run_lines)},
        .run_lines = position % contract->run_lines,
        .in_head = position % contract->run_lines != 0,
    };

    skip_samples(&walk.input, part->start + part->first_line * contract->hop,
                 contract->kept.samples);
    for (uint64_t left = part->lines; left > 0;) {
        const struct walk tile = walk;
        uint64_t lines = tile_lines(&tile, left);

        for (uint32_t channel = 0; channel < contract->output.channels; channel++) {
            walk = tile;
            walk.channel = channel;
            walk.decoder = recipe_decoder(plan->recipe, channel);
            walk_lines(&walk, lines);
        }
        left -= lines;
    }
    streams_finish();
}

const struct variant OF_VARIANT(variant) = {INSTRUCTION_SET, LANES, run_part};
