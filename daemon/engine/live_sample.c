/* Picks one result of a real part, and copies it with the samples that it was made from. */
#include "daemon/engine/live_sample.h"

#include <stdlib.h>
#include <string.h>

/* The most input that is copied for a result of several lines, and for one of a single line. */
#define SEVERAL_LINES_BYTES (16 * MIB)
#define ONE_LINE_BYTES (256 * MIB)
#define SMALL_JOB_BYTES MIB /* a job of small frames may join so many */

/* Bound the reference's time and memory for a result of several lines. */
#define MOST_SAMPLES (16 * MIB)
#define MOST_LINES (64 * KIB)

#define GROUP_SAMPLES UINT64_C(4) /* every packed format starts anew after so many */
#define EDGE_BYTES 2              /* a segment's ends may lie inside bytes */

/* Up to so many points the reference's whole transform costs little more than a few bins. */
#define WHOLE_SPECTRUM_POINTS (8 * KIB)
#define CONVOLUTION_COST 8 /* of a size that is no power of two, against one that is */

static uint64_t draw_below(struct live_sample *sample, uint64_t limit)
{
    sample->dice = sample->dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (sample->dice >> 24) % limit;
}

/* From one sample of a line to the next, all channels included. */
static uint64_t sample_bits(const struct geometry *input)
{
    return (uint64_t)format_sample_bits(input->format) * input->channels;
}

/* Whether a stretch of a line's samples is a stretch of its bits. */
static bool lines_can_be_cut(const struct geometry *input)
{
    return !input->planar || input->channels == 1;
}

/* The most bytes that the input of `lines` lines takes to copy, wherever they start. */
static uint64_t input_bytes(const struct contract *contract, uint64_t lines)
{
    const struct geometry *input = &contract->input;
    uint64_t samples = contract_samples(contract, lines);
    uint64_t touched = divide_up(samples, contract->kept.samples) + contract->continuous;
    uint64_t bytes = geometry_bytes(input, touched);

    if (lines_can_be_cut(input)) {
        uint64_t padding = input->line_bits - contract->kept.samples * sample_bits(input);

        bytes = min_u64(
            bytes, ((samples + 2 * GROUP_SAMPLES) * sample_bits(input) + touched * padding) / 8);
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

static uint64_t input_capacity(const struct contract *contract)
{
    uint64_t one_line = input_bytes(contract, 1);

    return max_u64(min_u64(input_bytes(contract, source_lines(contract)), SEVERAL_LINES_BYTES),
                   one_line <= ONE_LINE_BYTES ? one_line : 0);
}

struct live_sample *live_sample_new(const struct recipe *recipe, uint64_t seed)
{
    uint64_t capacity = input_capacity(&recipe->contract);
    uint64_t result_bytes =
        min_u64(recipe->contract.output.samples, WHOLE_SPECTRUM_POINTS) * sizeof(double);
    struct live_sample *sample = malloc(sizeof(*sample) + capacity + result_bytes);

    if (!sample)
        return NULL;
    *sample = (struct live_sample){.recipe = recipe, .dice = seed, .input_capacity = capacity};
    /* Takes the page faults now, and not during a frame. A compiler would defer a fill of zeros. */
    memset(sample->bytes, 0xff, capacity + result_bytes);
    return sample;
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

/* False where the result that `line` goes into has too much input. */
static bool choose_result(struct live_sample *sample, const struct part *part, uint64_t line)
{
    const struct recipe *recipe = sample->recipe;
    const struct contract *contract = &recipe->contract;

    sample->source = sample->result = run_around(contract->run_lines, part, line);
    if (contract->whole_frames)
        sample->source = frames_around(part, sample->result);

    uint64_t most = MOST_SAMPLES / max_u64(contract->length, recipe->resample.length);

    return sample->source.count <= clamp_u64(most, 1, MOST_LINES) &&
           input_bytes(contract, sample->source.count) <= sample->input_capacity;
}

static void choose_values(struct live_sample *sample)
{
    const struct geometry *output = &sample->recipe->contract.output;
    uint32_t size = sample->recipe->transform.size;
    bool is_power_of_two = (size & (size - 1)) == 0;
    uint64_t points = sample->source.count * size * (is_power_of_two ? 1 : CONVOLUTION_COST);
    uint32_t bins = output->samples;

    sample->channel = (uint32_t)draw_below(sample, output->channels);
    sample->bins = points <= WHOLE_SPECTRUM_POINTS || bins < LIVE_FEW_BINS ? bins : LIVE_FEW_BINS;
    sample->first_bin = (uint32_t)draw_below(sample, bins);
}

static void add_segment(struct live_sample *sample, const struct piece *piece, uint64_t offset,
                        uint64_t bytes)
{
    sample->segments[sample->segment_count++] = (struct live_segment){piece, offset, bytes};
}

/* Where the group around the piece's sample `index` starts or ends, in bits. */
static uint64_t bit_near(const struct contract *contract, const struct piece *piece, uint64_t index,
                         bool is_end)
{
    const struct geometry *input = &contract->input;
    uint64_t in_line = contract->kept.first_sample + index % contract->kept.samples;
    uint64_t bit = is_end ? input->line_bits : 0;

    if (lines_can_be_cut(input)) {
        uint64_t groups = in_line / GROUP_SAMPLES + is_end;

        bit = min_u64(groups * GROUP_SAMPLES * sample_bits(input), input->line_bits);
    }
    return piece_line_bit(piece, input->line_bits, index / contract->kept.samples) + bit;
}

static void list_input(struct live_sample *sample)
{
    const struct contract *contract = &sample->recipe->contract;
    uint64_t first = sample->copy.part.start + sample->source.first * contract->hop;
    uint64_t end = first + contract_samples(contract, sample->source.count);

    for (const struct piece *piece = sample->copy.inputs; end > 0; piece++) {
        uint64_t samples = min_u64((uint64_t)piece->lines * contract->kept.samples, end);

        if (first < samples) {
            uint64_t offset = bit_near(contract, piece, first, false) / 8;

            add_segment(sample, piece, offset,
                        divide_up(bit_near(contract, piece, samples - 1, true), 8) - offset);
        }
        first -= min_u64(first, samples);
        end -= samples;
    }
}

static void list_result(struct live_sample *sample)
{
    const struct contract *contract = &sample->recipe->contract;
    const struct geometry *output = &contract->output;
    const struct part *part = &sample->copy.part;
    struct runs runs =
        runs_of(contract->run_lines, part->phase + sample->result.first, sample->result.count);
    const struct piece *piece = runs.head_lines ? &part->head : &part->tail;
    uint64_t value_bytes = sizeof(double);
    uint64_t offset = 0;

    if (runs.whole) {
        for (piece = sample->copy.outputs; runs.first >= piece->lines; piece++)
            runs.first -= piece->lines;
        value_bytes = geometry_bytes(output, 1) / contract->sums.cells;
        offset = geometry_bytes(output, runs.first);
    }
    offset += value_bytes * output->samples * sample->channel;
    if (sample->bins == output->samples) {
        add_segment(sample, piece, offset, value_bytes * output->samples);
        return;
    }
    for (uint32_t i = 0; i < sample->bins; i++) {
        uint32_t bin = reference_pick(sample->first_bin, i, sample->bins, output->samples);

        add_segment(sample, piece, offset + value_bytes * bin, value_bytes);
    }
}

bool live_sample_take(struct live_sample *sample, const struct part *part)
{
    if (recipe_has_frame_stage(sample->recipe))
        return false;
    /* The ends of a part are often short shares of a run, where a whole run is too long. */
    if (!choose_result(sample, part, part->first_line + draw_below(sample, part->lines)) &&
        !choose_result(sample, part, part->first_line) &&
        !choose_result(sample, part, part->first_line + part->lines - 1))
        return false;
    choose_values(sample);
    sample->copy.part = *part;
    sample->copy.part.inputs = sample->copy.inputs;
    sample->copy.part.outputs = sample->copy.outputs;
    memcpy(sample->copy.inputs, part->inputs, part->input_count * sizeof(struct piece));
    memcpy(sample->copy.outputs, part->outputs, part->output_count * sizeof(struct piece));
    sample->segment_count = 0;
    list_input(sample);
    list_result(sample);

    unsigned char *to = sample->bytes;

    for (uint32_t i = 0; i < sample->segment_count; i++) {
        const struct live_segment *segment = &sample->segments[i];

        to = mempcpy(to, (const char *)segment->piece->data + segment->offset, segment->bytes);
    }
    return true;
}
