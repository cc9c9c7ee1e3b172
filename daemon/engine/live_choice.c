/* Picks a result of a real part that a check can afford, and says what it was made from. */
#include "daemon/engine/live_choice.h"

/* The most input that is copied for a result of several lines, and for one of a single line. */
#define SEVERAL_LINES_BYTES (16 * MIB)
#define ONE_LINE_BYTES (256 * MIB)
#define GROUP_BYTES (40 * MIB)       /* and for a group, no result of which can do with less */
#define MOST_RESULT_BYTES (16 * MIB) /* of the frame stage, whose results are copied whole */
#define SMALL_JOB_BYTES MIB          /* a job of small frames may join so many */

/* Bound the reference's time and memory for a result of several lines. */
#define MOST_SAMPLES (16 * MIB)
#define MOST_LINES (64 * KIB)
#define MOST_POINTS (64 * MIB) /* of whole transforms, as transform_cost() counts them */
#define MOST_CELLS (4 * MIB)   /* that go through the frame stage */
#define BAND_CELLS (64 * KIB)  /* up to so many, it takes more than one band */

#define EDGE_BYTES 2 /* a segment's ends may lie inside bytes */

/* Up to so many points the reference's whole transform costs little more than a few bins. */
#define WHOLE_SPECTRUM_POINTS (8 * KIB)
#define CONVOLUTION_COST 8 /* of a size that is no power of two, against one that is */
#define SHARED_SAMPLES 4   /* cost as much as one that is decoded and summed into bins */

static uint64_t draw_below(uint64_t *dice, uint64_t limit)
{
    *dice = *dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*dice >> 24) % limit;
}

/* The most bytes that the input of `lines` lines takes to copy, wherever they start. */
static uint64_t input_bytes(const struct contract *contract, uint64_t lines)
{
    const struct geometry *input = &contract->input;
    uint64_t samples = contract_samples(contract, lines);
    uint64_t touched = divide_up(samples, contract->kept.samples) + contract->continuous;
    uint64_t bytes = geometry_bytes(input, touched);

    if (live_lines_can_be_cut(input)) {
        uint64_t padding = input->line_bits - contract->kept.samples * live_sample_bits(input);

        bytes = min_u64(
            bytes,
            ((samples + 2 * GROUP_SAMPLES) * live_sample_bits(input) + touched * padding) / 8);
    }
    return bytes + EDGE_BYTES * min_u64(touched, PART_MAX_PIECES);
}

/* The lines that a result is made from: of a long run, as many as a part is likely to have. */
static uint64_t source_lines(const struct contract *contract)
{
    uint64_t frame_bytes = geometry_bytes(&contract->input, contract->kept.lines);
    uint64_t job_lines = contract_frame_lines(contract, divide_up(SMALL_JOB_BYTES, frame_bytes));

    if (!contract->whole_frames)
        return min_u64(contract->run_lines, job_lines);
    return contract_has_runs(contract) ? job_lines : contract->kept.lines;
}

/* Whether a result of a group needs every line of its frames. */
static bool needs_all_lines(const struct recipe *recipe)
{
    return recipe->line_fft.size || recipe->scan.kind == SCAN_SINUSOID ||
           reference_studies_frames(recipe);
}

static uint64_t group_bytes(const struct contract *contract, uint64_t slice_lines)
{
    return contract->group_frames * input_bytes(contract, slice_lines);
}

uint64_t live_input_capacity(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint64_t one_line = input_bytes(contract, 1);
    uint64_t slice = needs_all_lines(recipe) ? contract->kept.lines : contract->frame_run;
    uint64_t several =
        reference_has_groups(recipe)
            ? min_u64(group_bytes(contract, slice), GROUP_BYTES)
            : min_u64(input_bytes(contract, source_lines(contract)), SEVERAL_LINES_BYTES);

    return max_u64(several, one_line <= ONE_LINE_BYTES ? one_line : 0);
}

static uint64_t staged_result_bytes(const struct contract *contract, bool is_sums)
{
    if (is_sums)
        return accumulator_bytes(&contract->sums);
    return contract->list_lines ? contract_output_bytes(contract)
                                : geometry_bytes(&contract->output, 1);
}

uint64_t live_result_capacity(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    if (!recipe_has_frame_stage(recipe))
        return min_u64(contract->output.samples, WHOLE_SPECTRUM_POINTS) * sizeof(double);
    return min_u64(max_u64(staged_result_bytes(contract, false),
                           staged_result_bytes(contract, contract_has_runs(contract))),
                   MOST_RESULT_BYTES);
}

struct line_range live_slice_in(const struct live_choice *choice, const struct recipe *recipe,
                                const struct piece *frame)
{
    struct line_range slice = choice->slice;

    if (scan_flips(recipe->scan.flip, frame->is_odd))
        slice.first = frame->lines - slice.first - slice.count;
    return slice;
}

const struct piece *live_output(const struct part *part, uint64_t *line)
{
    const struct piece *piece = part->outputs;

    for (; *line >= piece->lines; piece++)
        *line -= piece->lines;
    return piece;
}

/* The run that `line` belongs to, as far as it lies in the part. */
static struct line_range run_around(uint64_t run_lines, const struct part *part, uint64_t line)
{
    uint64_t before = (part->phase + line) % run_lines;
    uint64_t first = line - min_u64(before, line - part->first_line);
    uint64_t end = min_u64(line + (run_lines - before), part->first_line + part->lines);

    return (struct line_range){first, end - first};
}

static struct line_range frames_around(const struct part *part, struct line_range lines)
{
    const struct piece *frame = part->inputs;
    struct line_range frames = {0};

    for (; frames.first + frame->lines <= lines.first; frame++)
        frames.first += frame->lines;
    for (; frames.first + frames.count < lines.first + lines.count; frame++)
        frames.count += frame->lines;
    return frames;
}

/* Returns the lines of its source. */
static uint64_t choose_run(struct live_choice *choice, const struct contract *contract,
                           const struct part *part, uint64_t line)
{
    choice->source = choice->result = run_around(contract->run_lines, part, line);
    if (contract->whole_frames)
        choice->source = frames_around(part, choice->result);

    struct runs runs =
        runs_of(contract->run_lines, part->phase + choice->result.first, choice->result.count);

    choice->is_sums = !runs.whole;
    choice->output_line = runs.first;
    return choice->source.count;
}

/* Returns the lines of its slices. */
static uint64_t choose_group(struct live_choice *choice, const struct recipe *recipe,
                             const struct part *part, uint64_t line, uint64_t *dice)
{
    const struct contract *contract = &recipe->contract;
    const struct piece *frame = part->inputs;

    for (;; frame += contract->group_frames) {
        choice->source.count = (uint64_t)contract->group_frames * frame->lines;
        if (line < choice->source.first + choice->source.count)
            break;
        choice->source.first += choice->source.count;
        choice->first_output_line += contract_result_lines(contract, frame->lines);
    }

    uint64_t result = draw_below(dice, contract_result_lines(contract, frame->lines));

    choice->result = choice->source;
    choice->first_frame = (uint32_t)(frame - part->inputs);
    choice->output_line = choice->first_output_line + result;
    choice->slice = (struct line_range){0, frame->lines};
    if (!needs_all_lines(recipe)) {
        choice->slice = (struct line_range){result * contract->frame_run, contract->frame_run};
        choice->first_output_line = choice->output_line;
    }
    return contract->group_frames * choice->slice.count;
}

/* Most cells are no detection, so one that is listed takes the place of one drawn blindly. */
static void aim_at_detection(struct live_choice *choice, const struct recipe *recipe,
                             const struct part *part, uint64_t *dice)
{
    uint64_t line = choice->output_line;
    struct detection *list = live_output(part, &line)->data;
    uint32_t room = recipe->contract.list_lines;
    uint64_t listed = min_u64(*list_found(list, room), room);
    uint64_t start = listed ? draw_below(dice, listed) : 0;

    for (uint64_t i = 0; i < listed; i++) {
        struct detection entry = list[(start + i) % listed];

        if ((recipe->line_fft.size || entry.line == (float)line) && entry.bin >= 0 &&
            entry.bin < (float)recipe->frame_stage.result_values && entry.channel >= 0 &&
            entry.channel < (float)recipe->frame_stage.result_channels) {
            choice->values.first_channel = (uint32_t)entry.channel;
            choice->values.first_bin = (uint32_t)entry.bin;
            return;
        }
    }
}

static uint64_t transform_cost(const struct recipe *recipe)
{
    uint64_t size = recipe->transform.size;

    return size & (size - 1) ? size * CONVOLUTION_COST : size;
}

/* In samples. */
static uint64_t line_cost(const struct recipe *recipe)
{
    uint64_t length = max_u64(recipe->contract.length, recipe->resample.length);
    uint64_t cheap =
        min_u64(reference_shared_samples(recipe), length - length / recipe->contract.taps);

    return length - cheap + cheap / SHARED_SAMPLES;
}

/* Returns the cells that go through the frame stage. */
static uint64_t choose_values(struct live_choice *choice, const struct recipe *recipe,
                              const struct part *part, uint64_t lines, uint64_t *dice)
{
    const struct frame_stage_step *stage = &recipe->frame_stage;
    const struct contract *contract = &recipe->contract;
    struct reference_job *values = &choice->values;
    uint64_t bin_cells = max_u64(lines, (uint64_t)contract->group_frames * recipe->line_fft.size) *
                         (reference_joins_channels(recipe) ? contract->channels : 1);
    uint64_t points = bin_cells * transform_cost(recipe);
    uint64_t bins = max_u64(recipe->bands.count ? BAND_CELLS / bin_cells : 0, LIVE_FEW_BINS);

    values->channels = 1;
    values->first_channel = (uint32_t)draw_below(dice, stage->channels);
    values->bins =
        points <= WHOLE_SPECTRUM_POINTS ? stage->bins : (uint32_t)min_u64(bins, stage->bins);
    values->first_bin = (uint32_t)draw_below(dice, stage->bins);
    if (contract->list_lines && !choice->is_sums && draw_below(dice, 2))
        aim_at_detection(choice, recipe, part, dice);
    reference_fit(recipe, values);
    return bin_cells * values->bins;
}

/* False where the result that `line` goes into costs too much. */
static bool choose_around(struct live_choice *choice, const struct recipe *recipe,
                          const struct part *part, uint64_t line, uint64_t *dice)
{
    const struct contract *contract = &recipe->contract;
    bool is_group = reference_has_groups(recipe);

    *choice = (struct live_choice){0};

    uint64_t lines = is_group ? choose_group(choice, recipe, part, line, dice)
                              : choose_run(choice, contract, part, line);
    uint64_t bytes =
        is_group ? group_bytes(contract, choice->slice.count) : input_bytes(contract, lines);
    uint64_t cells = choose_values(choice, recipe, part, lines, dice);
    uint64_t most = MOST_SAMPLES / line_cost(recipe) / choice->values.channels;
    uint64_t points = choice->values.bins > REFERENCE_DIRECT_BINS
                          ? lines * choice->values.channels * transform_cost(recipe)
                          : 0;

    if (recipe_has_frame_stage(recipe) &&
        (cells > MOST_CELLS || points > MOST_POINTS ||
         staged_result_bytes(contract, choice->is_sums) > MOST_RESULT_BYTES))
        return false;
    return lines <= clamp_u64(most, 1, MOST_LINES) && bytes <= live_input_capacity(recipe);
}

bool live_choose(struct live_choice *choice, const struct recipe *recipe, const struct part *part,
                 uint64_t *dice)
{
    uint64_t drawn = part->first_line + draw_below(dice, part->lines);

    /* The ends of a part are often short shares of a run, where a whole run is too long. */
    return choose_around(choice, recipe, part, drawn, dice) ||
           choose_around(choice, recipe, part, part->first_line, dice) ||
           choose_around(choice, recipe, part, part->first_line + part->lines - 1, dice);
}
