/*
 * Every line is one signal with one of a few dozen bursts in its middle. In some lines of each
 * frame, the first and last among them, the frame's number chooses the burst. A burst is short, so
 * it is cheap to write, and it changes every bin, so a few bins tell which one it was.
 *
 * The longest line is silent but for one sample in its middle, where the window is 1. So every bin
 * has the height of that sample, which the frame's number chooses.
 */
#include "client/ctl/bench/pattern.h"

#include "common/base/scramble.h"
#include "common/reference/codes.h"
#include "common/reference/reference.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BURSTS 64
#define BURST_FIRST (REFERENCE_SAMPLES / 2)
#define BURST_SAMPLES 32
#define MARK_SPACING 128 /* lines */
#define CHECK_BYTES 64
#define WHOLE_FRAMES 32 /* the first so many are checked value by value */

/* In codes, which stay within 12 bits. */
#define MIDDLE_LEVEL 2048
#define TONE_LEVEL 400
#define NOISE_LEVEL 8
#define BURST_LEVEL 1500
#define TONE_RADIANS 0.31 /* a sample */

#define DB_ROUNDING 1e-4

struct interval {
    float low;
    float high;
};

struct line_pattern {
    struct pattern head;
    const struct recipe *recipe;
    bool is_impulse; /* then there are no `lines`, and nothing is `expected` */
    size_t line_bytes;
    size_t burst_offset;
    size_t burst_bytes;
    unsigned char *lines;      /* [BURSTS] */
    struct interval *expected; /* [BURSTS][bins] */
};

static uint64_t code_at(uint32_t burst, uint32_t sample)
{
    bool in_burst = sample >= BURST_FIRST && sample < BURST_FIRST + BURST_SAMPLES;
    double noise = scramble_noise(in_burst ? burst : 0, sample);

    uint64_t code = (uint64_t)(MIDDLE_LEVEL + TONE_LEVEL * sin(TONE_RADIANS * sample) +
                               noise * (in_burst ? BURST_LEVEL : NOISE_LEVEL));

    return code | (sample == BURST_FIRST); /* the witness */
}

/* What becomes of a magnitude that is a bound. `side` is -1 for a lower one and 1 for an upper. */
static float bound(const struct recipe *recipe, double magnitude, int side)
{
    double value = fmax(magnitude, 0);

    if (recipe->scale.kind == SCALE_DB)
        value = 20 * log10(value / recipe->scale.db_reference) + side * DB_ROUNDING;
    if (recipe->contract.output.format.type == SAMPLE_F32)
        return (float)value;
    value =
        (value - recipe->encode.range_low) / (recipe->encode.range_high - recipe->encode.range_low);
    return (float)rint(fmin(fmax(value, 0), 1) * UINT8_MAX);
}

static int bound_results(struct line_pattern *pattern)
{
    const struct recipe *recipe = pattern->recipe;
    struct reference reference = {0};
    struct reference_job job = {
        .inputs = &(struct piece){.data = pattern->lines, .lines = BURSTS},
        .lines = BURSTS,
        .period = BURSTS,
        .channels = 1,
        .bins = recipe->contract.output.samples,
    };
    int result = reference_compute(recipe, &job, &reference);

    for (size_t i = 0; result == 0 && i < (size_t)BURSTS * job.bins; i++) {
        double magnitude = cabs(reference.values[i]);

        pattern->expected[i].low = bound(recipe, magnitude - reference.slack[i], -1);
        pattern->expected[i].high = bound(recipe, magnitude + reference.slack[i], 1);
    }
    reference_free(&reference);
    return result;
}

static void draw_lines(struct line_pattern *pattern)
{
    for (uint32_t burst = 0; burst < BURSTS; burst++)
        for (uint32_t sample = 0; sample < REFERENCE_SAMPLES; sample++)
            reference_put_code(&pattern->recipe->contract.input, pattern->lines,
                               (struct code_place){.line = burst, .sample = sample},
                               code_at(burst, sample));
}

/* The marked line after `line`; the count of lines after the last. */
static uint32_t next_marked(const struct line_pattern *pattern, uint32_t line)
{
    uint32_t last = pattern->recipe->contract.input.lines - 1;

    return line == last ? last + 1 : (uint32_t)min_u64(line + MARK_SPACING, last);
}

static bool is_marked(const struct line_pattern *pattern, uint32_t line)
{
    return line % MARK_SPACING == 0 || line == pattern->recipe->contract.input.lines - 1;
}

static size_t burst_of(const struct line_pattern *pattern, uint64_t sequence, uint32_t line)
{
    return scramble(is_marked(pattern, line) ? sequence : 0, line) % BURSTS;
}

/* Odd, for the witness. */
static uint16_t impulse_of(uint64_t sequence)
{
    return (uint16_t)((BURST_LEVEL + 2 * (sequence % BURSTS)) | 1);
}

static void fill(const struct pattern *head, void *frame)
{
    const struct line_pattern *pattern = (const struct line_pattern *)head;
    size_t bytes = pattern->line_bytes;

    if (pattern->is_impulse)
        return;
    for (uint32_t line = 0; line < pattern->recipe->contract.input.lines; line++)
        memcpy((char *)frame + line * bytes, pattern->lines + burst_of(pattern, 0, line) * bytes,
               bytes);
}

static void mark(const struct pattern *head, void *frame, uint64_t sequence)
{
    const struct line_pattern *pattern = (const struct line_pattern *)head;
    size_t bytes = pattern->line_bytes;

    if (pattern->is_impulse) {
        ((uint16_t *)frame)[pattern->burst_offset / sizeof(uint16_t)] = impulse_of(sequence);
        return;
    }
    for (uint32_t line = 0; line < pattern->recipe->contract.input.lines;
         line = next_marked(pattern, line))
        memcpy((char *)frame + line * bytes + pattern->burst_offset,
               pattern->lines + burst_of(pattern, sequence, line) * bytes + pattern->burst_offset,
               pattern->burst_bytes);
}

static int check_bins(const struct line_pattern *pattern, const void *result, uint64_t sequence,
                      uint32_t line, uint32_t first, uint32_t count, struct error *error)
{
    const struct geometry *output = &pattern->recipe->contract.output;
    size_t row = burst_of(pattern, sequence, line) * output->samples;
    double height = impulse_of(sequence);
    struct interval flat = {(float)(height * (1 - REFERENCE_TOLERANCE)),
                            (float)(height * (1 + REFERENCE_TOLERANCE))};
    const void *values = (const char *)result + geometry_bytes(output, line);
    bool is_float = output->format.type == SAMPLE_F32;

    for (uint32_t bin = first; bin < first + count; bin++) {
        float value =
            is_float ? ((const float *)values)[bin] : (float)((const uint8_t *)values)[bin];
        struct interval expected = pattern->is_impulse ? flat : pattern->expected[row + bin];

        if (!(value >= expected.low && value <= expected.high))
            return error_set(error, -EBADMSG,
                             "a wrong result: in frame %" PRIu64
                             ", line %u, bin %u is %g, and should be from %g to %g",
                             sequence, line, bin, value, expected.low, expected.high);
    }
    return 0;
}

/* Past the first frames: a cache line of each marked line and of one other, elsewhere each time. */
static int check(const struct pattern *head, const struct result_frame *frame, struct error *error)
{
    const struct line_pattern *pattern = (const struct line_pattern *)head;
    const void *result = frame->data;
    uint64_t sequence = frame->sequence;
    const struct geometry *output = &pattern->recipe->contract.output;
    uint32_t count = output->format.type == SAMPLE_F32 ? CHECK_BYTES / sizeof(float) : CHECK_BYTES;
    uint64_t choice = scramble(sequence, UINT16_MAX);
    uint32_t first = (uint32_t)choice % (output->samples / count) * count;
    uint32_t other = (uint32_t)(choice >> 32) % output->lines;
    int rc = 0;

    if (sequence < WHOLE_FRAMES) {
        for (uint32_t line = 0; rc == 0 && line < output->lines; line++)
            rc = check_bins(pattern, result, sequence, line, 0, output->samples, error);
        return rc;
    }
    for (uint32_t line = 0; rc == 0 && line < output->lines; line = next_marked(pattern, line))
        rc = check_bins(pattern, result, sequence, line, first, count, error);
    if (rc < 0 || is_marked(pattern, other))
        return rc;
    return check_bins(pattern, result, sequence, other, first, count, error);
}

static void release(struct pattern *head)
{
    struct line_pattern *pattern = (struct line_pattern *)head;

    free(pattern->lines);
    free(pattern->expected);
    free(pattern);
}

struct pattern *pattern_of_lines(const struct recipe *recipe)
{
    struct line_pattern *pattern = malloc(sizeof *pattern);
    size_t line_bytes = geometry_bytes(&recipe->contract.input, 1);

    if (!pattern)
        return NULL;
    *pattern = (struct line_pattern){
        .head = {fill, mark, check, release, line_bytes / 2},
        .recipe = recipe,
        .is_impulse = recipe->contract.input.samples != REFERENCE_SAMPLES,
        .line_bytes = line_bytes,
        .burst_offset = line_bytes * BURST_FIRST / REFERENCE_SAMPLES,
        .burst_bytes = line_bytes * BURST_SAMPLES / REFERENCE_SAMPLES,
    };
    if (pattern->is_impulse)
        return &pattern->head;
    pattern->lines = calloc(BURSTS * line_bytes + PIECE_SLACK, 1);
    pattern->expected =
        calloc((size_t)BURSTS * recipe->contract.output.samples, sizeof *pattern->expected);
    if (pattern->lines && pattern->expected) {
        draw_lines(pattern);
        if (bound_results(pattern) == 0)
            return &pattern->head;
    }
    release(&pattern->head);
    return NULL;
}
