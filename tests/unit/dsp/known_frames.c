/* Answers of the frame stage worked out on paper, which any back end and the reference must give.
 */
#include "tests/unit/dsp/known_frames.h"

#include "common/reference/bounds.h"
#include "tests/unit/dsp/pieces.h"
#include "tests/unit/dsp/promise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define MOST_VALUES 24
#define TOLERANCE 1e-5
#define ROOT_2 1.41421356F
#define PI 3.14159265F

/* With one sample to a line, the line's own transform changes nothing. */
#define REAL "format=f32 samples=1 "
#define COMPLEX "format=cf32 samples=1 "
#define DOPPLER COMPLEX "line_fft=auto line_window=rect "
/* Its bins 0 to 3 are 10, -2 + 2i, -2 and -2 - 2i for the samples 1, 2, 3 and 4. */
#define SPECTRUM "format=f32 samples=4 lines=1 window=rect spectrum=full "

static const struct answer {
    const char *settings;
    float input[MOST_VALUES]; /* the frames of one group, which begins at sequence 0 */
    float output[MOST_VALUES];
    uint32_t found;
    uint32_t short_lines; /* where frames have fewer than `lines` */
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
    {REAL "lines=2 repeats=3 repeat_mode=speckle", {1, 0, -2, 0, 3, 0}, .output = {0.5F, 0}},
    {REAL "lines=2 repeats=3 repeat_mode=decorrelation", {1, 0, 2, 0, 0, 0}, .output = {0.6F, 0}},
    {SPECTRUM "bands=0:2,1.5:3 scale=power", {1, 2, 3, 4}, .output = {108, 8}},
    {SPECTRUM "bands=0:2,1.5:3 scale=power band_mode=mean",
     {1, 2, 3, 4},
     .output = {54, 16 / 3.0F}},
    {SPECTRUM "bands=0:2,1.5:3 scale=power band_mode=max", {1, 2, 3, 4}, .output = {100, 8}},
    {COMPLEX "lines=4 scale=phase",
     {0, 0, 0, 2, -1, -1, 3e-30F, -3e-30F},
     .output = {0, PI / 2, -3 * PI / 4, -PI / 4}},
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
     .found = 4},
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
};

static void check_reference(const struct recipe *recipe, const struct part *part)
{
    struct reference reference = promised_reference(recipe, part, (struct loudness){0});
    struct bounds *bounds = bounds_of(&reference, part);
    struct error error;

    ck_assert_ptr_nonnull(bounds);
    assert_ok(bounds_check(bounds, part, &error), &error);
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
        ck_assert_msg(fabsf(values[i] - answer->output[i]) <=
                          TOLERANCE * fmaxf(fabsf(answer->output[i]), 1),
                      "%s: value %zu is %.9g", answer->settings, i, values[i]);
}

static void check_answer(struct arena *arena, const struct answer *answer)
{
    struct recipe *recipe = recipe_from(answer->settings);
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
                      contract_result_lines(contract, lines) / contract->run_lines);

    struct part part = {inputs.items, inputs.count, outputs.items, 1, .lines = inputs.lines};

    part.head = arena_take(arena, accumulator_bytes(&contract->sums), 1);
    part.tail = arena_take(arena, accumulator_bytes(&contract->sums), 1);
    assert_ok(backend_plan(arena->backend, recipe, &plan, &error), &error);
    assert_ok(backend_run(plan, 0, &part, &error), &error);
    check_output(answer, contract, outputs.items);
    check_reference(recipe, &part);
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
