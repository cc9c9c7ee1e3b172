/* Live checks find a planted fault wherever it lies, and blame none on a producer's late writes. */
#include "common/recipe/recipe.h"
#include "daemon/engine/live_check.h"
#include "tests/unit/dsp/draw.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define ARENA_BYTES (16 * MIB)
#define GROUPS 2
#define MOST_FRAMES 8
#define MOST_CHECKS 4000

/* Where a result comes out 1% too large. */
enum place {
    NOWHERE,
    IN_LINES,
    IN_LAST_LINE,
    IN_LAST_VALUE, /* of every line: the last bin of the last channel */
    IN_HEAD,
    IN_TAIL,
    IN_LEVELS, /* of a list */
    IN_COUNT,  /* a list has none instead */
};

struct scene {
    struct backend *backend;
    struct recipe *recipe;
    struct backend_plan *plan;
    struct arena arena;
    struct dice dice;
    struct piece inputs[MOST_FRAMES];
    struct piece outputs[GROUPS];
    struct part part;
    struct live_sample *sample;
    struct error error;
};

static struct scene scene;
static enum place fault;

/* The linker sends every call of backend_run() to the wrapper. */
__typeof__(backend_run) __real_backend_run, __wrap_backend_run;

static void spoil_lines(const struct part *part)
{
    const struct contract *contract = &scene.recipe->contract;
    struct runs runs = runs_of(contract->run_lines, part->phase + part->first_line, part->lines);
    const struct piece *last = &part->outputs[part->output_count - 1];
    uint64_t values = geometry_bytes(&contract->output, 1) / sizeof(float);
    uint64_t count = part->output_count > 1 ? last->lines : runs.whole;
    float *lines = (float *)last->data + runs.first * values;

    for (uint64_t i = 0; i < count * values; i++)
        if (fault == IN_LINES || (fault == IN_LAST_LINE && i / values == count - 1) ||
            (fault == IN_LAST_VALUE && i % values == values - 1))
            lines[i] *= 1.01F;
}

static void spoil_list(struct detection *list)
{
    uint32_t room = scene.recipe->contract.list_lines;

    for (uint32_t i = 0; fault == IN_LEVELS && i < min_u64(*list_found(list, room), room); i++)
        list[i].level *= 1.01F;
    if (fault == IN_COUNT)
        *list_found(list, room) = 0;
}

int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error)
{
    const struct contract *contract = &scene.recipe->contract;
    double *sums = fault == IN_HEAD ? part->head.data : part->tail.data;
    int result = __real_backend_run(plan, worker, part, error);

    if (contract->list_lines)
        spoil_list(part->outputs[part->output_count - 1].data);
    else
        spoil_lines(part);
    for (uint64_t i = 0; i < contract->sums.cells && (fault == IN_HEAD || fault == IN_TAIL); i++)
        sums[i] *= 1.01 * 1.01;
    return result;
}

/* One for each group, or else one for all. */
static void add_outputs(const struct contract *contract, struct part *part)
{
    bool has_groups = contract_reshapes_frames(contract) || contract->list_lines;
    uint64_t lines = has_groups ? contract_most_result_lines(contract) : part->lines;
    uint64_t bytes =
        has_groups ? contract_output_bytes(contract) : geometry_bytes(&contract->output, lines);

    for (; part->output_count < (has_groups ? GROUPS : 1); part->output_count++)
        scene.outputs[part->output_count] = arena_take(&scene.arena, bytes, lines);
    part->head = arena_take(&scene.arena, accumulator_bytes(&contract->sums), 1);
    part->tail = arena_take(&scene.arena, accumulator_bytes(&contract->sums), 1);
}

/* Two whole frames or groups, as a job that begins one line into a run. */
static void run_scene(const char *settings, enum place planted)
{
    scene =
        (struct scene){.backend = backend_for_test(TRANSFER_AUTO), .recipe = recipe_from(settings)};

    const struct recipe *recipe = scene.recipe;
    const struct geometry *input = &recipe->contract.input;
    uint32_t frames = GROUPS * recipe->contract.group_frames;

    arena_open(&scene.arena, scene.backend, ARENA_BYTES);
    for (uint32_t i = 0; i < frames; i++) {
        scene.inputs[i] =
            arena_take(&scene.arena, geometry_bytes(input, input->lines), input->lines);
        scene.inputs[i].is_odd = i % 2;
    }
    draw_signal(&scene.dice, recipe, scene.inputs, frames);
    scene.part = (struct part){
        scene.inputs, frames, scene.outputs, .phase = recipe->contract.run_lines > 1,
        .lines = contract_lines(&recipe->contract, 0, (uint64_t)frames * input->lines)};
    add_outputs(&recipe->contract, &scene.part);
    scene.sample = live_sample_new(recipe, 1);
    fault = planted;
    assert_ok(backend_plan(scene.backend, recipe, &scene.plan, &scene.error), &scene.error);
    assert_ok(backend_run(scene.plan, 0, &scene.part, &scene.error), &scene.error);
}

static void close_scene(void)
{
    free(scene.sample);
    backend_plan_free(scene.plan);
    arena_close(&scene.arena);
    backend_close(scene.backend);
    free(scene.recipe);
}

/* The first verdict that is not LIVE_RIGHT, if any. */
static int check_until_news(void)
{
    int verdict = LIVE_RIGHT;

    for (int i = 0; i < MOST_CHECKS && verdict == LIVE_RIGHT; i++) {
        ck_assert(live_sample_take(scene.sample, &scene.part));
        verdict = live_check(scene.sample, scene.backend, scene.plan, 0, &scene.error);
    }
    return verdict;
}

#define RADAR "format=cs16 samples=64 channels=4 lines=16 "
#define CAMERA "samples=256 lines=40 "

static const struct {
    enum place fault;
    const char *settings;
} faulty[] = {
    {IN_LINES, CAMERA "format=s16"},
    {IN_LINES, CAMERA "format=s16 scale=db"},
    {IN_LINES, CAMERA "format=cf32 average=7 average_mode=max"},
    {IN_LINES, CAMERA "format=s16 background=frame-mean"},
    {IN_LINES, CAMERA "format=s16 fixed_pattern=min-variance average=30"},
    {IN_LINES, "format=cs8 samples=300007 lines=1"},
    {IN_LAST_LINE, "format=mono10p samples=333 lines=40"},
    {IN_LAST_LINE, CAMERA "format=raw14 length=1000 hop=333"},
    {IN_LAST_LINE, CAMERA "format=s16 fixed_pattern=min-variance"},
    {IN_LAST_VALUE, CAMERA "format=s16 channels=5 layout=planar"},
    {IN_LAST_VALUE, CAMERA "format=s16 channels=2 length=2000 hop=2000"},
    {IN_HEAD, CAMERA "format=s16 average=7"},
    {IN_HEAD, CAMERA "format=s16 average=all"},
    {IN_TAIL, CAMERA "format=s16 average=7 background=frame-mean"},
    {IN_LAST_LINE, RADAR "line_fft=20 transmitters=2"},
    {IN_LAST_VALUE, RADAR "line_fft=auto channel_fft=6 average=2"},
    {IN_LINES, RADAR "combine=sum"},
    {IN_LAST_LINE, CAMERA "format=mono12p flip=odd bands=5:9,20:100"},
    {IN_LAST_VALUE, CAMERA "format=s16 flip=even scan=sinusoid bands=5:9,20:100"},
    {IN_LAST_LINE, CAMERA "format=s16 repeats=3 repeat_mode=decorrelation flip=odd average=4"},
    {IN_LINES, CAMERA "format=s16 repeats=4 repeat_mode=speckle background=frame-mean"},
    {IN_LINES, CAMERA "format=s16 average=7 average_mode=pulse-pair"},
    {IN_TAIL, CAMERA "format=s16 average=7 average_mode=pulse-pair flip=odd"},
    {IN_HEAD, RADAR "average=7 combine=sum bands=-9:9"},
    {IN_LAST_LINE, CAMERA "format=s8 polyphase=8 hop=300"},
    {IN_LAST_VALUE, CAMERA "format=s16 sample_rate=48000 weighting=displacement"},
    {IN_LAST_VALUE, CAMERA "format=u16 transform=none"},
    {IN_LAST_VALUE, RADAR "combine=cross"},
    {IN_LAST_VALUE, RADAR "average=3 combine=h1 gain=1e9,1,1,1e-9"},
    {IN_LAST_VALUE, RADAR "average=3 combine=coherence"},
    {IN_HEAD, RADAR "average=7 combine=coherence reference_channel=2"},
    {IN_LAST_VALUE, RADAR "average=3 channel=1,3 polyphase=4 combine=stokes"},
    {IN_LAST_LINE, RADAR "average=3 average_mode=min"},
    {IN_LAST_VALUE, RADAR "average=7 average_mode=kurtosis"},
    {IN_LEVELS, RADAR "line_fft=auto detect=cfar:1,2,8 max_detections=5"},
    {IN_COUNT, RADAR "line_fft=auto combine=sum detect=cfar:1,2,3"},
    {IN_LEVELS, CAMERA "format=s16 repeats=2 detect=above:1"},
    {IN_COUNT, RADAR "detect=cfar:1,4,10"},
};

START_TEST(a_planted_fault_is_found)
{
    run_scene(faulty[_i].settings, faulty[_i].fault);
    ck_assert_int_eq(check_until_news(), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(scene.error.text, "a live result was wrong"));
    ck_assert_ptr_nonnull(strstr(scene.error.text, "should be"));
}
END_TEST

START_TEST(input_that_changed_after_the_run_is_no_fault)
{
    run_scene(faulty[_i].settings, NOWHERE);
    draw_signal(&scene.dice, scene.recipe, scene.inputs, scene.part.input_count);
    ck_assert_int_eq(check_until_news(), LIVE_UNDECIDED);
}
END_TEST

START_TEST(a_run_of_too_much_work_is_left_alone)
{
    run_scene("format=s8 samples=8192 lines=1 length=4096 hop=1 bins=0:1 average=all", NOWHERE);
    ck_assert(!live_sample_take(scene.sample, &scene.part));
}
END_TEST

START_TEST(the_samples_that_lines_of_a_filter_bank_share_count_for_less)
{
    run_scene("format=s8 samples=256 lines=300 polyphase=256 average=all", NOWHERE);
    ck_assert(live_sample_take(scene.sample, &scene.part));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("live check");
    TCase *tests = tcase_create("live check");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_checked_fixture(tests, NULL, close_scene);
    tcase_add_loop_test(tests, a_planted_fault_is_found, 0, COUNT_OF(faulty));
    tcase_add_loop_test(tests, input_that_changed_after_the_run_is_no_fault, 0, COUNT_OF(faulty));
    tcase_add_test(tests, a_run_of_too_much_work_is_left_alone);
    tcase_add_test(tests, the_samples_that_lines_of_a_filter_bank_share_count_for_less);
    suite_add_tcase(suite, tests);
    return suite;
}
