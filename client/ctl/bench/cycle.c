/* Draws a cycle of frames, in any format. */
#include "client/ctl/bench/cycle.h"

#include "common/base/scramble.h"
#include "common/reference/codes.h"
#include "common/reference/reference.h"
#include "common/reference/scene.h"

#include <stdlib.h>
#include <string.h>

/* Primes, so that a slot with an old frame in it is unlikely to have the right marks. */
#define FRAMES 7
#define LARGE_FRAMES 3
#define LARGE_FRAME_BYTES (32 * MIB)

#define DRAWN_CODES MIB /* later lines repeat the first */
#define WHOLE_BYTE_LINES 8
#define QUIET_SHARE (1.0 / 16)

#define GROUP_CODES 4 /* so many fill whole groups of any packed format */
#define MARK_SHARE 64 /* of a line */
#define LEAST_MARK_CODES 16
#define MOST_MARK_CODES 256

/* Every code that these bytes make is the same, wherever it starts. */
#define CONSTANT_INTEGER_BYTE 0x55
#define CONSTANT_FLOAT_BYTE 0x3f

/* Codes that follow each other in a line, whatever their channel. */
struct stretch {
    uint32_t line;
    uint64_t first;
    uint64_t count;
};

static uint64_t codes_in_sample(const struct geometry *input)
{
    return input->format.is_complex ? 2 : 1;
}

static uint64_t codes_in_line(const struct geometry *input)
{
    return codes_in_sample(input) * input->samples * input->channels;
}

static uint32_t mark_count(const struct cycle *cycle)
{
    return cycle->marked_lines * cycle->marked_channels;
}

static struct stretch mark_stretch(const struct cycle *cycle, uint32_t mark)
{
    const struct contract *contract = &cycle->recipe->contract;
    const struct geometry *input = &contract->input;
    uint32_t line =
        reference_spread(mark / cycle->marked_channels, cycle->marked_lines, contract->kept.lines);
    uint32_t selected = reference_spread(mark % cycle->marked_channels, cycle->marked_channels,
                                         cycle->recipe->frame_stage.channels);
    uint64_t channel = recipe_decoder(cycle->recipe, selected)->channel;
    uint64_t sample = contract->kept.first_sample + contract->kept.samples / 2;
    uint64_t first = codes_in_sample(input) * (input->planar ? channel * input->samples + sample
                                                             : sample * input->channels + channel);
    uint64_t count =
        clamp_u64(codes_in_line(input) / MARK_SHARE, LEAST_MARK_CODES, MOST_MARK_CODES);

    first -= first % GROUP_CODES;
    return (struct stretch){contract->kept.first_line + line, first,
                            min_u64(round_up(count, GROUP_CODES), codes_in_line(input) - first)};
}

static struct mark bytes_of(const struct geometry *input, struct stretch stretch)
{
    uint64_t bits = code_bits_of(input->format.type);
    uint64_t first = stretch.line * input->line_bits + stretch.first * bits;

    return (struct mark){first / 8, divide_up(first + stretch.count * bits, 8) - first / 8};
}

struct cycle cycle_outline(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint64_t bytes = geometry_bytes(&contract->input, contract->input.lines);
    struct cycle cycle = {
        .recipe = recipe,
        .frames = bytes > LARGE_FRAME_BYTES ? LARGE_FRAMES : FRAMES,
        .pitch = piece_room(bytes),
        .marked_lines = (uint32_t)min_u64(contract->kept.lines, CYCLE_MARKED_LINES),
        .marked_channels = (uint32_t)min_u64(recipe->frame_stage.channels, CYCLE_MARKED_CHANNELS),
    };

    while (contract->group_frames % cycle.frames == 0) /* or all groups would be alike */
        cycle.frames += 2;
    for (uint32_t mark = 0; mark < mark_count(&cycle); mark++)
        cycle.marks[mark] = bytes_of(&contract->input, mark_stretch(&cycle, mark));
    return cycle;
}

/* Over a share of all codes. */
static void draw_noise(const struct recipe *recipe, void *frame, struct stretch stretch,
                       double share, uint32_t seed)
{
    struct geometry codes = recipe->contract.input;
    uint64_t first = stretch.line * codes_in_line(&codes);
    struct code_span span = scene_span(recipe, share);

    codes.format.is_complex = false;
    codes.channels = 1;
    for (uint64_t code = stretch.first; code < stretch.first + stretch.count; code++)
        reference_put_code(
            &codes, frame, (struct code_place){.line = stretch.line, .sample = (uint32_t)code},
            reference_code_near(
                recipe, span.centre + span.amplitude * scramble_noise(first + code, seed), 0));
}

static void draw_quiet_frame(const struct recipe *recipe, unsigned char *frame)
{
    const struct geometry *input = &recipe->contract.input;
    uint64_t codes = codes_in_line(input);
    uint64_t lines =
        min_u64(round_up(divide_up(DRAWN_CODES, codes), WHOLE_BYTE_LINES), input->lines);
    uint64_t bytes = geometry_bytes(input, input->lines);

    for (uint32_t line = 0; line < lines; line++)
        draw_noise(recipe, frame, (struct stretch){line, 0, codes}, QUIET_SHARE, 0);
    for (uint64_t done = geometry_bytes(input, lines); done < bytes; done *= 2)
        memcpy(frame + done, frame, min_u64(done, bytes - done));
}

static void draw_marks(const struct cycle *cycle, uint32_t number)
{
    unsigned char *frame = cycle_frame(cycle, number);

    for (uint32_t mark = 0; mark < mark_count(cycle); mark++)
        draw_noise(cycle->recipe, frame, mark_stretch(cycle, mark), 1, 1 + number);
    frame[cycle->marks[0].offset] |= !frame[cycle->marks[0].offset];
}

bool cycle_draw(struct cycle *cycle, bool is_constant)
{
    bool is_float = format_is_float(cycle->recipe->contract.input.format);

    cycle->data = calloc(cycle->frames, cycle->pitch);
    if (!cycle->data)
        return false;
    if (is_constant) {
        memset(cycle->data, is_float ? CONSTANT_FLOAT_BYTE : CONSTANT_INTEGER_BYTE,
               cycle->frames * cycle->pitch);
        return true;
    }
    if (cycle->recipe->contract.list_lines)
        scene_draw(cycle->recipe, cycle->data, cycle->recipe->contract.input.lines);
    else
        draw_quiet_frame(cycle->recipe, cycle->data);
    for (uint32_t number = 1; number < cycle->frames; number++)
        memcpy(cycle_frame(cycle, number), cycle->data, cycle->pitch);
    for (uint32_t number = 0; number < cycle->frames; number++)
        draw_marks(cycle, number);
    return true;
}

void cycle_mark(const struct cycle *cycle, void *frame, uint64_t sequence)
{
    const unsigned char *source = cycle_frame(cycle, sequence);

    for (const struct mark *mark = cycle->marks; mark < cycle->marks + mark_count(cycle); mark++)
        memcpy((char *)frame + mark->offset, source + mark->offset, mark->bytes);
}
