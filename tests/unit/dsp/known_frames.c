/* Small frames worked out on paper, whose results any back end and the reference must give. */
#include "tests/unit/dsp/known_frames.h"

#include "common/reference/bounds.h"
#include "tests/unit/dsp/pieces.h"
#include "tests/unit/dsp/promise.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define MOST_VALUES 24
#define TOLERANCE 1e-5
#define WRONG_BY 1e-3F
#define ROOT_2 1.41421356F
#define PI 3.14159265F

/* With one sample to a line, the line's own transform changes nothing. */
#define REAL "format=f32 samples=1 "
#define COMPLEX "format=cf32 samples=1 "
#define DOPPLER COMPLEX "line_fft=auto line_window=rect "
/* Its bins 0 to 3 are 10, -2 + 2i, -2 and -2 - 2i for the samples 1, 2, 3 and 4. */
#define SPECTRUM "format=f32 samples=4 lines=1 window=rect spectrum=full "

#define FOUR_BINS "format=f32 samples=4 lines=1 window=rect "
#define BINS "transform=none samples=3 "
/* With two taps of two samples, the sinc is 1, 3, 3 and 1 times sinc(3/4). */
#define BANK "format=f32 polyphase=2 window=rect "
#define SINC 0.300105439F
/* Channel 0 is 2 and 2i, and channel 1 is 3 + 2i and 4: G_00 = 4, G_11 = 14.5, G_01 = 3 - 2i. */
#define PAIR COMPLEX "lines=2 channels=2 average=2 "
#define PAIR_TIMES(a, b)                                                                           \
    {                                                                                              \
        2 * (a), 0, 3 * (b), 2 * (b), 0, 2 * (a), 4 * (b), 0                                       \
    }
#define ROOT_13 3.60555128F
#define KURTOSIS REAL "lines=3 average=3 average_mode=kurtosis"

static const struct answer {
    const char *settings;
    float input[MOST_VALUES]; /* the frames of one group, which begins at sequence 0 */
    float output[MOST_VALUES];
    uint32_t found;
    uint32_t short_lines; /* where frames have fewer than `lines` */
    struct spectrum_source source;
    double weights[3];
    bool is_open; /* the reference allows other results too */
} answers[] = {
    /* A quarter of a turn for each line is Doppler bin +1, which centring puts at 3. */
    {DOPPLER "lines=4", {1, 0, 0, 1, -1, 0, 0, -1}, .output = {0, 0, 0, 4}},
    {DOPPLER "lines=3", {2, 0, 2, 0, 2, 0}, .output = {0, 6, 0}},
    /* Hann over the frame's own two lines is 0 and 1, and then come two zeros. */
    {COMPLEX "lines=4 line_fft=auto scale=complex",
     {7, 7, 1, 0},
     {-1, 0, 0, 1, 1, 0, 0, -1},
     .short_lines = 2},
    {COMPLEX "lines=4 line_fft=auto normalize=amplitude",
     {3, 0, 3, 0, 3, 0, 3, 0},
     .output = {0, 1.5F, 3, 1.5F}},
    /* At d = -1 of 2, the second of two groups is turned by exp(2 pi i / 4). */
    {DOPPLER "lines=2 channels=2 transmitters=2 scale=complex",
     {1, 0, 1, 0},
     .output = {1, 0, 0, 1, 1, 0, 1, 0}},
    {COMPLEX "lines=1 channels=2 channel_fft=4", {1, 0, 0, 1}, .output = {ROOT_2, 0, ROOT_2, 2}},
    {REAL "lines=1 channels=2 combine=sum", {3, -4}, .output = {5}},
    {REAL "lines=1 channels=2 combine=sum scale=db", {6e30F, 8e30F}, .output = {620}},
    {REAL "lines=5 flip=even", {1, 2, 3}, {3, 2, 1}, .short_lines = 3},
    {REAL "lines=2 flip=odd repeats=2 repeat_mode=max", {1, 5, 3, 2}, .output = {2, 5}},
    /* Line 1 of 5 lies at 4/3, and line 3 at 8/3. */
    {REAL "lines=5 scan=sinusoid scale=power", {1, 0, 3, 6, 2}, .output = {1, 3, 9, 27, 4}},
    {REAL "lines=1 repeats=2 scale=power", {1, 7}, .output = {25}},
    {REAL "lines=2 repeats=3 repeat_mode=speckle",
     {1, 0, -2, 0, 3, 0},
     .output = {0.5F, 0},
     .is_open = true},
    {REAL "lines=2 repeats=3 repeat_mode=decorrelation",
     {1, 0, 2, 0, 0, 0},
     .output = {0.6F, 0},
     .is_open = true},
    {SPECTRUM "bands=0:2,1.5:3 scale=power", {1, 2, 3, 4}, .output = {108, 8}},
    {SPECTRUM "bands=0:2,1.5:3 scale=power band_mode=mean",
     {1, 2, 3, 4},
     .output = {54, 16 / 3.0F}},
    {SPECTRUM "bands=0:2,1.5:3 scale=power band_mode=max", {1, 2, 3, 4}, .output = {100, 8}},
    {COMPLEX "lines=4 scale=phase",
     {0, 0, 0, 2, -1, -1, 3e-30F, -3e-30F},
     .output = {0, PI / 2, -3 * PI / 4, -PI / 4},
     .is_open = true},
    /* The pairs are 2i and 6i. */
    {COMPLEX "lines=3 average=3 average_mode=pulse-pair", {1, 0, 0, 2, -3, 0}, .output = {PI / 2}},
    {COMPLEX "lines=3 average=3 average_mode=pulse-pair scale=complex",
     {1, 0, 0, 2, -3, 0},
     .output = {0, 4}},
    {COMPLEX "lines=3 average=3 average_mode=pulse-pair scale=magnitude",
     {1, 0, 0, 2, -3, 0},
     .output = {2}},
    /* A level must be passed, equal ones are listed by place, and a NaN is never a detection. */
    {REAL "lines=3 channels=2 detect=above:2",
     {2, 5, 5, NAN, 9, 5},
     {2, 0, 0, 9, 2, 0, 1, 0, 5, 2, 1, 0, 0, 5, 2, 2, 1, 0, 5, 2},
     .found = 4,
     .is_open = true},
    {REAL "lines=4 detect=above:2 max_detections=2",
     {5, 5, 9, 5},
     {2, 0, 0, 9, 2, 0, 0, 0, 5, 2},
     .found = 4},
    {REAL "lines=2 detect=above:2", {0, 1}, .found = 0},
    /* Bin 0 has no neighbour before it, so it trains on bin 2 alone. */
    {SPECTRUM "detect=cfar:1,1,13 scale=power", {1, 2, 3, 4}, {0, 0, 0, 100, 4}, .found = 1},
    {SPECTRUM "detect=cfar:1,1,14", {1, 2, 3, 4}, .found = 0},
    /* Centred, these lines are 8, 2, 4 and 6. They wrap, so 6 is no peak. */
    {DOPPLER "lines=4 detect=cfar:0,1,-9 scale=power",
     {5, 0, -1, 1, 1, 0, -1, -1},
     {0, 0, 0, 64, 20},
     .found = 1},

    /* The first line's sums are 1 + 12 and 6 + 8. */
    {BANK "samples=2 lines=3 scale=complex",
     {1, 2, 4, 8, 16, 32},
     .output = {27 * SINC, 0, -SINC, 0, 108 * SINC, 0, -4 * SINC, 0}},
    {BANK "samples=5 lines=1 length=2 hop=1",
     {1, 2, 4, 8, 16},
     .output = {27 * SINC, SINC, 54 * SINC, 2 * SINC}},
    {BANK "samples=2 lines=2 fft_size=4 bins=1:2 scale=complex",
     {1, 2, 4, 8},
     .output = {13 * SINC, -14 * SINC}},
    {BANK "samples=2 lines=2 background=line-mean", {1, 2, 4, 9}, .output = {4 * SINC, 2 * SINC}},
    /* Hann makes it 0, 1.5, 3 and 0.5, which sum to 5. */
    {BANK "samples=2 lines=2 window=hann normalize=amplitude", {1, 2, 4, 8}, .output = {3.8F, 1}},

    {BINS "format=f32 lines=1", {1, -2, 3}, .output = {1, 2, 3}},
    {BINS "format=f32 lines=1", {1, NAN, 3}, .output = {1, NAN, 3}, .is_open = true},
    {BINS "format=cf32 lines=1 bins=1: scale=complex", {1, 2, 3, 4, 5, 6}, .output = {3, 4, 5, 6}},
    {BINS "format=f32 lines=1 background=line-mean", {1, 2, 6}, .output = {2, 1, 3}},
    {BINS "lines=1 scale=magnitude", {4, 0, 9}, {2, 0, 3}, .source = {.scale = SCALE_POWER}},
    {BINS "lines=1 scale=magnitude",
     {20, 0, -1e30F},
     {20, 2, 0},
     .source = {.scale = SCALE_DB, .db_reference = 2}},
    /* Decibels are averaged as powers: 1 and 7 give 4. */
    {BINS "lines=2 average=2",
     {0, 3, -10, 8.4509804F, 3, -10},
     {6.0205999F, 3, -10},
     .source = {.scale = SCALE_DB, .db_reference = 2e-5}},
    {BINS "lines=1",
     {-290, 0, 700},
     {-290, 0, 700},
     .source = {.scale = SCALE_DB, .db_reference = 1},
     .is_open = true},
    {BINS "lines=2 average=2",
     {0.25F, 1, 0, 0.75F, 1, 0.5F},
     {0.5F, 1, 0.25F},
     .source = {.scale = SCALE_POWER, .ratio = "coherence"}},

    {FOUR_BINS "sample_rate=4 weighting=velocity",
     {1, 2, 3, 4},
     .output = {0, ROOT_2 / PI, 0.5F / PI}},
    {FOUR_BINS "sample_rate=4 weighting=displacement normalize=amplitude",
     {100, 200, 300, 400},
     .output = {0, 25 * ROOT_2 / (PI * PI), 3.125F / (PI * PI)}},
    {FOUR_BINS "sample_rate=4000 weighting=a span=0:2000", {1, 2, 3, 4}, .output = {0, 2 * ROOT_2}},
    {FOUR_BINS "scale=complex", {1, 2, 3, 4}, {5, 0, 6, -6, 0, 0}, .weights = {0.5, -3, 0}},
    {FOUR_BINS "scale=db db_reference=2",
     {1e10F, 2e10F, 3e10F, 4e10F},
     {573.97940F, -156.98970F, 200},
     .weights = {1e18, 1e-18, 1},
     .is_open = true},

    {COMPLEX "lines=1 channels=2 combine=cross", {1, 0, 0, 2}, .output = {1, 0, 0, 2}},
    {PAIR "combine=cross", PAIR_TIMES(1, 1), .output = {4, 0, 3, -2}},
    {PAIR "combine=cross reference_channel=1", PAIR_TIMES(1, 1), .output = {3, 2, 14.5F, 0}},
    {PAIR "combine=cross channel=1,0 reference_channel=0", PAIR_TIMES(1, 1),
     .output = {3, -2, 4, 0}},
    {PAIR "combine=cross scale=power", PAIR_TIMES(1, 1), .output = {4, ROOT_13}},
    {PAIR "combine=cross scale=magnitude", PAIR_TIMES(1, 1), .output = {2, 1.89882892F}},
    {PAIR "combine=cross scale=db", PAIR_TIMES(1e30F, 1e-30F), .output = {606.02060F, 5.5697168F}},
    {PAIR "combine=cross scale=phase", PAIR_TIMES(1e-30F, 1e-30F), .output = {0, -0.588002604F}},
    {PAIR "combine=h1", PAIR_TIMES(1, 1), .output = {1, 0, 0.75F, -0.5F}},
    {PAIR "combine=h1", PAIR_TIMES(1e-30F, 1e-30F), .output = {1, 0, 0.75F, -0.5F}},
    {PAIR "combine=h1 scale=magnitude", PAIR_TIMES(1e30F, 1e30F), .output = {1, ROOT_13 / 4}},
    {PAIR "combine=h1 scale=power", PAIR_TIMES(1, 2), .output = {1, 3.25F}},
    {PAIR "combine=h1 scale=db", PAIR_TIMES(1e25F, 1e11F), .output = {0, -280.90177F}},
    {PAIR "combine=h1", PAIR_TIMES(0, 1), .output = {0}, .is_open = true},
    {PAIR "combine=h1 scale=magnitude detect=above:1.5",
     PAIR_TIMES(1, 2),
     {0, 1, 0, ROOT_13 / 2, 1.5F},
     .found = 1},
    {PAIR "combine=coherence", PAIR_TIMES(1, 1), .output = {1, 13 / 58.0F}},
    {PAIR "combine=coherence", PAIR_TIMES(1e30F, 1e-30F), .output = {1, 13 / 58.0F}},
    {PAIR "combine=coherence", PAIR_TIMES(1, 0), .output = {1, 0}, .is_open = true},
    {PAIR "combine=coherence", PAIR_TIMES(1, NAN), .output = {1, NAN}, .is_open = true},
    {PAIR "combine=stokes", PAIR_TIMES(1, 1), .output = {18.5F, -10.5F, 6, -4}},
    {PAIR "combine=stokes scale=db", PAIR_TIMES(1e30F, 1e30F),
     .output = {612.67172F, 610.21189F, 607.78151F, 606.02060F}},
    /* A band joins products, and so those of its two bins, i and 2 - 3i, partly cancel. */
    {"transform=none format=cf32 samples=2 lines=1 channels=2 combine=cross bands=0:2",
     {1, 0, 0, 1, 1, 0, 2, -3},
     .output = {2, 0, 2, -2}},
    {"transform=none format=cf32 samples=2 lines=1 channels=2 combine=stokes bands=0:2 "
     "band_mode=mean",
     {1, 0, 0, 1, 1, 0, 2, -3},
     .output = {8, -6, 2, -2}},
    /* Their coherences are 1 and 0. */
    {"transform=none format=f32 samples=2 lines=2 channels=2 average=2 combine=coherence bands=0:2 "
     "band_mode=mean",
     {1, 5, 1, 1, 1, 5, 1, -1},
     .output = {1, 0.5F}},

    {REAL "lines=3 average=3 average_mode=min", {3, -2, 5}, .output = {2}},
    {REAL "lines=4 average=2 average_mode=min",
     {1, NAN, NAN, 1},
     .output = {NAN, NAN},
     .is_open = true},
    {REAL "lines=2 average=2 average_mode=min scale=db", {1e30F, 1e-10F}, .output = {-200}},
    {REAL "lines=2 channels=2 combine=sum average=2 average_mode=min", {3, 4, 0, 6}, .output = {5}},
    /* The powers 1, 1 and 4 give 2 (3 * 18 / 36 - 1). */
    {KURTOSIS, {1, -1, 2}, .output = {1}},
    {KURTOSIS, {1e30F, 1e30F, 2e30F}, .output = {1}},
    {KURTOSIS, {1e-30F, 1e-30F, 2e-30F}, .output = {1}},
    {KURTOSIS, {0, 7, 0}, .output = {4}},
    {KURTOSIS, {0, 0, 0}, .output = {0}, .is_open = true},
    {KURTOSIS " channels=2 combine=sum", {3, 4, 5, 0, 0, 5}, .output = {0}},
};

static struct recipe *recipe_of(const struct answer *answer)
{
    struct spectrum_source source = answer->source;
    struct table weights = {.values = (double *)answer->weights,
                            .count = COUNT_OF(answer->weights)};
    struct draft draft;

    draft_init(&draft);
    source.axis = (struct axis){.unit = "Hz", .step = 1};
    if (source.scale != SCALE_MAGNITUDE)
        draft_set_source(&draft, &source);
    if (answer->weights[0] != 0)
        draft_set_table(&draft, "weighting", "table", &weights);
    draft_set(&draft, "%s", answer->settings);

    struct recipe *recipe = recipe_from_draft(&draft);

    draft_free(&draft);
    return recipe;
}

static void check_wrong_values_are_refused(const struct answer *answer, const struct bounds *bounds,
                                           const struct part *part, size_t count)
{
    float *values = part->outputs->data;
    struct error error;

    for (size_t i = 0; i < 2 * count; i++) {
        float right = values[i / 2];

        values[i / 2] += (i % 2 ? WRONG_BY : -WRONG_BY) * fmaxf(fabsf(right), 1);
        ck_assert_msg(bounds_check(bounds, part, &error) == -EBADMSG, "%s: value %zu may be %.9g",
                      answer->settings, i / 2, values[i / 2]);
        values[i / 2] = right;
    }
}

static void check_reference(const struct answer *answer, const struct recipe *recipe,
                            const struct part *part)
{
    struct reference reference = promised_reference(recipe, part, (struct loudness){0});
    struct bounds *bounds = bounds_of(&reference, part);
    struct error error;

    ck_assert_ptr_nonnull(bounds);
    ck_assert_msg(bounds_check(bounds, part, &error) == 0, "%s: %s", answer->settings, error.text);
    if (!answer->is_open)
        check_wrong_values_are_refused(answer, bounds, part,
                                       output_result_bytes(&recipe->contract, part->outputs) /
                                           sizeof(float));
    bounds_free(bounds);
    reference_free(&reference);
}

static void check_output(const struct answer *answer, const struct contract *contract,
                         const struct piece *output)
{
    const float *values = output->data;

    if (contract->list_lines)
        ck_assert_uint_eq(*list_found(output->data, contract->list_lines), answer->found);
    for (size_t i = 0; i < output_result_bytes(contract, output) / sizeof(float); i++)
        ck_assert_msg(isnan(answer->output[i]) ? isnan(values[i])
                                               : fabsf(values[i] - answer->output[i]) <=
                                                     TOLERANCE * fmaxf(fabsf(answer->output[i]), 1),
                      "%s: value %zu is %.9g", answer->settings, i, values[i]);
}

static void check_answer(struct arena *arena, const struct answer *answer)
{
    struct recipe *recipe = recipe_of(answer);
    const struct contract *contract = &recipe->contract;
    uint32_t lines = answer->short_lines ? answer->short_lines : contract->input.lines;
    size_t bytes = geometry_bytes(&contract->input, lines);
    struct pieces inputs = {0};
    struct pieces outputs = {0};
    struct backend_plan *plan;
    struct error error;

    arena->used = 0;
    for (uint32_t i = 0; i < contract->group_frames; i++) {
        pieces_add_input(&inputs, arena, contract, lines, 0);
        memcpy(inputs.items[i].data, (const char *)answer->input + i * bytes, bytes);
        inputs.items[i].is_odd = i % 2;
    }
    pieces_add_output(&outputs, arena, contract,
                      contract_result_lines(contract, contract_lines(contract, 0, lines)) /
                          contract->run_lines);

    struct part part = {inputs.items, inputs.count, outputs.items, 1,
                        .lines = contract_lines(contract, 0, inputs.lines)};

    part.head = arena_take(arena, accumulator_bytes(&contract->sums), 1);
    part.tail = arena_take(arena, accumulator_bytes(&contract->sums), 1);
    assert_ok(backend_plan(arena->backend, recipe, &plan, &error), &error);
    assert_ok(backend_run(plan, 0, &part, &error), &error);
    check_output(answer, contract, outputs.items);
    check_reference(answer, recipe, &part);
    backend_plan_free(plan);
    free(recipe);
}

START_TEST(small_frames_give_known_results)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct arena arena;

    arena_open(&arena, backend, MIB);
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        check_answer(&arena, &answers[i]);
    arena_close(&arena);
    backend_close(backend);
}
END_TEST

TCase *known_frame_answers(void)
{
    TCase *known = tcase_create("known-frames");

    tcase_set_timeout(known, TIMEOUT_S);
    tcase_add_test(known, small_frames_give_known_results);
    return known;
}
